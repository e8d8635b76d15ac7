package hprofrs;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.apache.spark.TaskContext;

/**
 * Labels each task's samples with its query and stage.
 *
 * <p>A label for every task would give nearly every sample a trace of its own. So a thread of ours adds the task's id only
 * once it has outlasted its peers, which is the time that a finding of skew is about.
 */
final class SparkTaskLabels {
    private static final String QUERY = "spark.query";
    private static final String STAGE = "spark.stage";
    private static final String TASK = "spark.task";
    private static final long LOOK_EVERY_MILLIS = 100;
    private static final long LEAST_SLOW_NANOS = TimeUnit.MILLISECONDS.toNanos(250);
    /** So many tasks may get their own label at once, and after that one in each period. */
    private static final int BURST = 64;
    private static final long PERIOD_NANOS = TimeUnit.SECONDS.toNanos(5);
    /** A thread is made a moment before it starts. */
    private static final int LOOKS_FOR_A_HELPER = 20;
    private static final long LOOK_FOR_HELPER_MILLIS = 5;

    private final Map<Thread, Running> running = new ConcurrentHashMap<>();
    /** By stage: how many of its tasks have ended here, and their time. */
    private final Map<Integer, long[]> ended = new Latest<>(1000);
    private final Semaphore bell = new Semaphore(0);
    /** It only serves to learn that a task makes a thread. */
    private final ThreadLocal<Running> spawner = new InheritableThreadLocal<Running>() {
        @Override
        protected Running childValue(Running task) {
            if (task != null) {
                task.looksLeft = LOOKS_FOR_A_HELPER;
                bell.release();
            }
            return null;
        }
    };
    /** Each label of a task moves it on by a period. */
    private long paidUntilNanos = System.nanoTime();
    private volatile boolean isClosed;

    private static final class Running {
        final Thread thread = Thread.currentThread();
        final long startNanos = System.nanoTime();
        final TaskContext context;
        final String query;
        final Label queryLabel;
        final Label stageLabel;
        final List<Thread> helpers = new ArrayList<>();
        volatile int looksLeft;
        boolean isMarked;
        boolean hasEnded;

        Running(TaskContext context) {
            this.context = context;
            query = context.getLocalProperty(SparkEvents.EXECUTION_ID);
            queryLabel = Profiler.label(QUERY, query);
            stageLabel = Profiler.label(STAGE, Integer.toString(context.stageId()));
        }

        synchronized void mark() {
            isMarked = !hasEnded;
            if (isMarked) {
                Agent.label(thread, TASK, Long.toString(context.taskAttemptId()));
                helpers.forEach(helper -> Agent.label(helper, TASK, Long.toString(context.taskAttemptId())));
            }
        }

        synchronized void adopt(Thread helper) {
            if (!hasEnded && !helpers.contains(helper) && Agent.label(helper, STAGE, Integer.toString(context.stageId()))) {
                helpers.add(helper);
                Agent.label(helper, QUERY, query);
            }
        }

        synchronized void end() {
            hasEnded = true;
            if (isMarked) {
                Agent.label(thread, TASK, null);
            }
            stageLabel.close();
            queryLabel.close();
        }
    }

    SparkTaskLabels() {
        SparkRecording.inBackground("task watcher", this::watch);
    }

    void begin(TaskContext context) {
        // Spark does not tell of every way in which a task can fail.
        end();
        Running task = new Running(context);
        running.put(task.thread, task);
        spawner.set(task);
    }

    void end() {
        Running task = running.remove(Thread.currentThread());
        if (task != null) {
            task.end();
            spawner.remove();
            synchronized (ended) {
                long[] peers = ended.computeIfAbsent(task.context.stageId(), stage -> new long[2]);
                peers[0]++;
                peers[1] += System.nanoTime() - task.startNanos;
            }
        }
    }

    void close() {
        isClosed = true;
    }

    private void watch() {
        try {
            while (!isClosed) {
                boolean awaitsHelper = false;
                try {
                    awaitsHelper = look();
                } catch (OutOfMemoryError passing) {
                    // A task has filled the heap, and may be the one that matters.
                }
                bell.tryAcquire(awaitsHelper ? LOOK_FOR_HELPER_MILLIS : LOOK_EVERY_MILLIS, TimeUnit.MILLISECONDS);
                bell.drainPermits();
            }
        } catch (InterruptedException interrupted) {
            isClosed = true;
        }
    }

    private boolean look() {
        running.keySet().removeIf(thread -> !thread.isAlive());
        List<Running> tasks = new ArrayList<>(running.values());
        tasks.sort(Comparator.comparingLong(task -> task.startNanos));
        boolean awaitsHelper = false;
        for (Running task : tasks) {
            if (task.looksLeft > 0) {
                task.looksLeft--;
                findHelpers(task);
                awaitsHelper = true;
            }
            long now = System.nanoTime();
            if (!task.isMarked && now - task.startNanos > slowNanos(task) && paidUntilNanos - now < BURST * PERIOD_NANOS) {
                paidUntilNanos = (paidUntilNanos - now > 0 ? paidUntilNanos : now) + PERIOD_NANOS;
                task.mark();
            }
        }
        return awaitsHelper;
    }

    private long slowNanos(Running task) {
        synchronized (ended) {
            long[] peers = ended.get(task.context.stageId());
            return Math.max(LEAST_SLOW_NANOS, peers == null ? 0 : peers[1] / peers[0] * 3 / 2);
        }
    }

    /** In Spark 3, all that feeds a Python or R worker runs on a thread of its own, which knows its task. */
    private static void findHelpers(Running task) {
        ThreadGroup group = task.thread.getThreadGroup();
        Thread[] threads = new Thread[group == null ? 0 : 2 * group.activeCount()];
        for (int at = group == null ? 0 : group.enumerate(threads, false); at-- > 0; ) {
            String name = threads[at].getName();
            if (name.contains("writer for") && holds(threads[at], task.context)) {
                task.adopt(threads[at]);
            }
        }
    }

    private static boolean holds(Thread thread, TaskContext context) {
        for (Class<?> type = thread.getClass(); type.getName().startsWith("org.apache.spark."); type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                try {
                    if (field.getType() == TaskContext.class) {
                        field.setAccessible(true);
                        return field.get(thread) == context;
                    }
                } catch (IllegalAccessException | RuntimeException closed) {
                    return false;
                }
            }
        }
        return false;
    }
}
