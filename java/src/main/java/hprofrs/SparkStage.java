package hprofrs;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.scheduler.TaskInfo;

/** The tasks of one stage: their medians, and the few that stand out. */
final class SparkStage {
    private static final int SLOWEST_KEPT = 3;
    /** Beyond this many tasks, the medians are those of an even sample. */
    private static final int MOST_EFFORTS = 4096;
    /** Places in an effort, which has the order of the note. */
    private static final int MILLIS = 0;
    private static final int RECORDS = 3;
    private static final int FIGURES = 6;

    private final int id;
    private final Integer job;
    /** Null outside SQL. */
    final Long query;
    private final Map<Long, Task> running = new HashMap<>();
    private final Set<String> warmExecutors = new HashSet<>();
    private final List<Task> slowest = new ArrayList<>();
    private List<long[]> efforts = new ArrayList<>();
    private Task largest;
    private long succeeded;
    private long stride = 1;
    boolean isRunning;

    private static final class Task {
        long id;
        int partition;
        String executor;
        long launchMillis;
        boolean isCold;
        long[] effort = new long[FIGURES];
    }

    SparkStage(int id, Integer job, Long query) {
        this.id = id;
        this.job = job;
        this.query = query;
    }

    void beginTask(TaskInfo info) {
        Task task = new Task();
        task.id = info.taskId();
        task.partition = info.partitionId() < 0 ? info.index() : info.partitionId();
        task.executor = info.executorId();
        task.launchMillis = info.launchTime();
        task.isCold = !warmExecutors.contains(task.executor);
        running.put(task.id, task);
    }

    /** A task that failed or was killed says nothing of the work that it had. */
    void endTask(TaskInfo info, TaskMetrics metrics) {
        Task task = running.remove(info.taskId());
        if (task == null || metrics == null || !info.successful()) {
            return;
        }
        warmExecutors.add(task.executor);
        task.effort = new long[] {
            metrics.executorRunTime(),
            metrics.executorCpuTime() / 1_000_000,
            metrics.jvmGCTime(),
            metrics.inputMetrics().recordsRead() + metrics.shuffleReadMetrics().recordsRead(),
            metrics.inputMetrics().bytesRead() + metrics.shuffleReadMetrics().totalBytesRead(),
            metrics.diskBytesSpilled(),
        };
        if (succeeded++ % stride == 0) {
            efforts.add(task.effort);
        }
        if (efforts.size() == MOST_EFFORTS) {
            List<long[]> all = efforts;
            efforts = new ArrayList<>();
            for (int at = 0; at < all.size(); at += 2) {
                efforts.add(all.get(at));
            }
            stride *= 2;
        }
        slowest.add(task);
        slowest.sort(Comparator.comparingLong(each -> -each.effort[MILLIS]));
        slowest.subList(Math.min(SLOWEST_KEPT, slowest.size()), slowest.size()).clear();
        if (largest == null || task.effort[RECORDS] > largest.effort[RECORDS]) {
            largest = task;
        }
    }

    /** Gives its note. What still runs of a stage that has succeeded is a speculative copy that lost. */
    String complete(boolean hasFailed, long nowMillis) {
        isRunning = false;
        if (!hasFailed) {
            running.clear();
        }
        return note(nowMillis);
    }

    String note(long nowMillis) {
        long[] median = new long[FIGURES];
        for (int figure = 0; figure < FIGURES && !efforts.isEmpty(); figure++) {
            int column = figure;
            median[figure] = efforts.stream().mapToLong(it -> it[column]).sorted().toArray()[(efforts.size() - 1) / 2];
        }
        SparkNote note = new SparkNote("stage").field("id", id).field("tasks", succeeded).field("median", listed(median))
                .field("job", job).field("query", query);
        Set<Task> outliers = new LinkedHashSet<>(slowest);
        if (largest != null) {
            outliers.add(largest);
        }
        // A job is often killed for the very task that would not end.
        running.values().stream().min(Comparator.comparingLong(task -> task.launchMillis)).ifPresent(oldest -> {
            oldest.effort[MILLIS] = nowMillis - oldest.launchMillis;
            outliers.add(oldest);
        });
        for (Task task : succeeded + running.size() > 1 ? outliers : new HashSet<Task>()) {
            note.nextPart().field("task", task.id).field("partition", task.partition).field("effort", listed(task.effort))
                    .field("executor", task.executor).flag("running", running.containsKey(task.id)).flag("cold", task.isCold);
        }
        return note.toString();
    }

    private static String listed(long[] effort) {
        return Arrays.stream(effort).mapToObj(figure -> Long.toString(Math.max(figure, 0))).collect(Collectors.joining(","));
    }
}
