package hprofrs;

import hprofrs.SparkPlan.Fragment;
import hprofrs.SparkPlan.Operator;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.apache.spark.scheduler.AccumulableInfo;

/** One execution of a query, and which of its operators each stage has run. */
final class SparkQuery {
    private final long id;
    private final long startMillis;
    /** The job description after {@code spark.sql.redaction.string.regex}, or else the call site. */
    private final String title;
    private final Map<Integer, Ran> stages = new LinkedHashMap<>();
    /** By the id of a metric: a sum of rows, or a peak of bytes. */
    private final Map<Long, Long> figures = new HashMap<>();
    private SparkPlan plan;
    private String text = "";
    private boolean hasDescription;

    private static final class Ran {
        final Set<String> scopes = new HashSet<>();
        final Set<Long> metricIds = new HashSet<>();
        /** As it was when the stage began. */
        SparkPlan plan;
        boolean hasEndedTask;
    }

    /** Of a {@code SparkListenerSQLExecutionStart}. */
    SparkQuery(long id, Object start) {
        this.id = id;
        startMillis = (Long) Scala.get(start, "time");
        title = String.valueOf(Scala.get(start, "description"));
        replan(start);
    }

    void replan(Object event) {
        plan = new SparkPlan(Scala.get(event, "sparkPlanInfo"));
    }

    void fallBehind() {
        plan.isBehind = true;
    }

    /** The parser leaves the statement on the nodes that it makes. An action such as {@code show} puts others on top. */
    void findText(Object queryExecution) {
        Object node = queryExecution == null || !text.isEmpty() ? null : Scala.get(queryExecution, "logical");
        while (node != null && !node.getClass().getSimpleName().matches("SubqueryAlias|View")) {
            Object sql = Scala.optional(Scala.get(node, "origin"), "sqlText");
            // An expression, as in filter("a > 1"), has its text too.
            if (sql != null && SparkText.beginsAsStatement((String) sql)) {
                text = SparkText.statement((String) sql);
                return;
            }
            List<Object> children = Scala.list(node, "children");
            node = children.size() == 1 ? children.get(0) : null;
        }
    }

    void beginStage(int stage, Set<String> scopes, boolean hasDescription) {
        if (stages.isEmpty()) {
            this.hasDescription = hasDescription;
        }
        Ran ran = stages.computeIfAbsent(stage, key -> new Ran());
        ran.scopes.addAll(scopes);
        ran.plan = plan;
    }

    /** {@code updates} are what one task did to each accumulator. */
    void endTask(int stage, List<Object> updates) {
        Ran ran = stages.get(stage);
        if (ran == null) {
            return;
        }
        ran.hasEndedTask = true;
        for (Object each : updates) {
            AccumulableInfo update = (AccumulableInfo) each;
            boolean isOfSql = update.metadata().isDefined() && update.metadata().get().equals("sql");
            if (isOfSql && update.name().isDefined() && update.update().isDefined() && update.update().get() instanceof Long) {
                ran.metricIds.add(update.id());
                if (SparkPlan.isRows(update.name().get())) {
                    figures.merge(update.id(), (Long) update.update().get(), Long::sum);
                } else if (SparkPlan.isPeak(update.name().get())) {
                    figures.merge(update.id(), (Long) update.update().get(), Math::max);
                }
            }
        }
    }

    /** Empty until it has a stage, since without one it has no samples. */
    String note(long nowMillis) {
        if (stages.isEmpty()) {
            return "";
        }
        boolean isStatement = hasDescription && text.isEmpty() && SparkText.isStatement(title);
        boolean isDescribed = hasDescription && (text.isEmpty() || !text.equals(SparkText.statement(title)));
        SparkNote note = new SparkNote("query").field("id", id).field("ms", Math.max(0, nowMillis - startMillis))
                .field("description", isDescribed ? SparkText.description(title) : "")
                .field("text", isStatement ? SparkText.statement(title) : text)
                .field("site", hasDescription ? "" : SparkText.callSite(title));
        Map<Fragment, Set<Integer>> runners = new HashMap<>();
        List<List<Operator>> trees = new ArrayList<>(Collections.singleton(plan.operators()));
        stages.forEach((stage, ran) -> {
            for (Fragment fragment : fragmentsOf(ran)) {
                if (!runners.containsKey(fragment) && plan.operators().stream().noneMatch(it -> has(it, fragment))) {
                    trees.add(ran.plan.operators().stream().filter(it -> has(it, fragment)).collect(Collectors.toList()));
                }
                runners.computeIfAbsent(fragment, key -> new TreeSet<>()).add(stage);
            }
        });
        int room = SparkPlan.MOST_OPERATORS;
        for (List<Operator> tree : trees) {
            for (Operator operator : tree.subList(0, Math.min(room, tree.size()))) {
                describe(operator, operator.depth - tree.get(0).depth, runners, note.nextPart());
                room--;
            }
        }
        return note.toString();
    }

    private static boolean has(Operator operator, Fragment fragment) {
        return operator.fragment == fragment || operator.reader == fragment;
    }

    /** Adaptive execution may have dropped the stage from the plan since it ran. */
    private List<Fragment> fragmentsOf(Ran ran) {
        List<Fragment> found = plan.updatedBy(ran.metricIds);
        found = found.isEmpty() ? ran.plan.updatedBy(ran.metricIds) : found;
        // Names are a guess. A stage that fits no metrics ran no operator, or is a subquery's that Spark has yet to show.
        if (ran.hasEndedTask) {
            return found;
        }
        found = plan.namedBy(ran.scopes, plan == ran.plan);
        return found.isEmpty() ? ran.plan.namedBy(ran.scopes, true) : found;
    }

    private void describe(Operator operator, int depth, Map<Fragment, Set<Integer>> runners, SparkNote note) {
        Set<Integer> ranIn = new TreeSet<>(runners.getOrDefault(operator.fragment, Collections.emptySet()));
        ranIn.addAll(runners.getOrDefault(operator.reader, Collections.emptySet()));
        note.field("depth", Math.max(depth, 0)).field("name", operator.name).field("detail", operator.detail)
                .field("codegen", operator.codegen)
                .field("stages", ranIn.stream().map(Object::toString).collect(Collectors.joining(",")))
                .field("rows", figures.get(operator.rowsId)).field("peak", figures.get(operator.peakId));
    }
}
