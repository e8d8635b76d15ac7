package hprofrs;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** One version of a query's physical plan, cut into the fragments that run as stages. */
final class SparkPlan {
    static final int MOST_OPERATORS = 2000;
    private static final Pattern CODEGEN = Pattern.compile("WholeStageCodegen \\((\\d{1,9})\\)");
    /** These do no work, and only mark places in the plan. */
    private static final Pattern WRAPPER = Pattern.compile("InputAdapter|AdaptiveSparkPlan|\\w*QueryStage");

    /** Spark's {@code SparkPlanInfo}, until somebody asks. Adaptive execution makes many versions that nobody does. */
    private Object unread;
    private final List<Operator> operators = new ArrayList<>();
    private final List<Fragment> fragments = new ArrayList<>();
    /** A subquery or a cache has since made stages that this version lacks. */
    boolean isBehind;

    /** Ids are those of the accumulators behind Spark's metrics. They are unique, unlike those of generated classes. */
    static final class Fragment {
        final Set<Long> ownIds = new HashSet<>();
        /** Of the shuffles that it reads, which another fragment may read too. */
        final Set<Long> readIds = new HashSet<>();
        /** Such as {@code WholeStageCodegen (3)}. */
        final Set<String> generated = new HashSet<>();
    }

    static final class Operator {
        int depth;
        String name;
        String detail;
        String codegen;
        Fragment fragment;
        /** Of a shuffle. */
        Fragment reader;
        Long rowsId;
        Long peakId;
    }

    SparkPlan(Object info) {
        unread = info;
    }

    static boolean isRows(String metric) {
        return metric.equals("number of output rows") || metric.equals("shuffle records written");
    }

    static boolean isPeak(String metric) {
        return metric.equals("peak memory");
    }

    /** In preorder. */
    List<Operator> operators() {
        if (unread != null) {
            Object root = unread;
            unread = null;
            List<String> printed = new ArrayList<>();
            read(root, 0, null, newFragment(), new HashSet<>(), printed);
            SparkDetails details = new SparkDetails();
            for (int at = operators.size(); at-- > 0; ) {
                operators.get(at).detail = details.describe(operators.get(at).name, printed.get(at));
            }
        }
        return operators;
    }

    /** Those whose metrics a stage has updated. That is sure, but known only once a task has ended. */
    List<Fragment> updatedBy(Set<Long> ids) {
        List<Fragment> found = matching(fragment -> !Collections.disjoint(ids, fragment.ownIds));
        return found.isEmpty() ? matching(fragment -> !Collections.disjoint(ids, fragment.readIds)) : found;
    }

    /** Those that may have made a stage's RDDs. A subquery numbers its generated classes afresh, so there may be too many. */
    List<Fragment> namedBy(Set<String> scopes, boolean hasBegunIt) {
        return matching(it -> !isBehind
                && (hasBegunIt && fragments.size() == 1 || !it.generated.isEmpty() && scopes.containsAll(it.generated)));
    }

    private List<Fragment> matching(Predicate<Fragment> test) {
        operators();
        return fragments.stream().filter(test).collect(Collectors.toList());
    }

    private Fragment newFragment() {
        fragments.add(new Fragment());
        return fragments.get(fragments.size() - 1);
    }

    private void read(Object info, int depth, String codegen, Fragment above, Set<Long> seen, List<String> printed) {
        String name = (String) Scala.get(info, "nodeName");
        List<Object> children = Scala.list(info, "children");
        if (WRAPPER.matcher(name).matches()) {
            children.forEach(child -> read(child, depth, null, above, seen, printed));
            return;
        }
        List<Object> metrics = Scala.list(info, "metrics");
        // A cached plan stands under each of its scans.
        if (operators.size() >= MOST_OPERATORS || !metrics.isEmpty() && !seen.add(idOf(metrics.get(0)))) {
            return;
        }
        boolean isReused = name.startsWith("Reused");
        boolean isExchange = name.endsWith("Exchange") && !isReused;
        boolean beginsFragment = isExchange || name.startsWith("Subquery") || name.equals("ReusedSubquery");
        Matcher generated = CODEGEN.matcher(name);
        Operator operator = new Operator();
        operator.depth = depth;
        operator.name = SparkDetails.name(name);
        operator.fragment = beginsFragment ? newFragment() : above;
        operator.reader = isExchange && !name.contains("Broadcast") ? above : null;
        operator.codegen = generated.matches() ? generated.group(1) : beginsFragment ? null : codegen;
        if (generated.matches()) {
            above.generated.add(name);
        }
        metrics.forEach(metric -> addMetric(operator, (String) Scala.get(metric, "name"), idOf(metric)));
        operators.add(operator);
        printed.add((String) Scala.get(info, "simpleString"));

        // A cache is filled by a stage of its own, or by the one that first reads it.
        boolean isCache = name.contains("InMemoryTableScan") || name.startsWith("Scan In-memory");
        for (Object child : isReused ? Collections.emptyList() : children) {
            read(child, depth + 1, isCache ? null : operator.codegen, isCache ? newFragment() : operator.fragment, seen, printed);
        }
    }

    private static Long idOf(Object metric) {
        return (Long) Scala.get(metric, "accumulatorId");
    }

    private static void addMetric(Operator operator, String name, Long id) {
        boolean isOfReader = operator.reader != null && !name.contains("writ") && !name.equals("data size");
        (isOfReader ? operator.reader.readIds : operator.fragment.ownIds).add(id);
        if (isRows(name)) {
            operator.rowsId = id;
        } else if (isPeak(name)) {
            operator.peakId = id;
        }
    }
}
