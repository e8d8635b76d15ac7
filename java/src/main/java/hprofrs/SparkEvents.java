package hprofrs;

import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.SparkListenerTaskStart;

/** Follows the application on the driver, and notes its queries and stages in the profile. It keeps only those that run. */
final class SparkEvents extends SparkListener {
    static final String EXECUTION_ID = "spark.sql.execution.id";
    /** Spark drops events when its queue is full, so an end may never come. */
    private static final int MOST_RUNNING = 2000;
    private static final int BATCH_CHARS = 256 << 10;
    private static final int MOST_PENDING_CHARS = 8 << 20;
    /** What runs is noted this often even if no event came, so that each rotated file has it. */
    private static final long REPEAT_NANOS = TimeUnit.SECONDS.toNanos(60);
    private static final long LAST_EVENTS_NANOS = TimeUnit.SECONDS.toNanos(2);

    private final Map<Long, SparkQuery> queries = new Latest<>(MOST_RUNNING);
    private final Map<Integer, SparkStage> stages = new Latest<>(MOST_RUNNING);
    private final Map<Integer, List<Object>> stagesOfJobs = new Latest<>(MOST_RUNNING);
    /** Bounded too, since nothing empties it while the store hangs. */
    private final Set<Long> changedQueries = Collections.newSetFromMap(new Latest<>(MOST_RUNNING));
    private final StringBuilder pending = new StringBuilder();
    private final CountDownLatch hasEnded = new CountDownLatch(1);
    /** The executors whose last moment is still to come. It has a lock of its own, which nobody holds for long. */
    private final Set<String> sending = new HashSet<>();
    private long repeatedNanos = System.nanoTime();
    private boolean hasFailed;

    /** Spark would log a stack trace for each event. */
    private synchronized void guarded(Runnable work) {
        try {
            work.run();
        } catch (RuntimeException | LinkageError | StackOverflowError failure) {
            if (!hasFailed) {
                String warning = "some queries or stages are not described: ";
                SparkLog.warn(warning + SparkLog.reason(failure));
                // The reason may quote a query.
                pending.append(SparkNote.fact("warning", warning + "see the driver's log"));
            }
            hasFailed = true;
        }
    }

    @Override
    public void onOtherEvent(SparkListenerEvent event) {
        String kind = event.getClass().getName();
        if (kind.endsWith(".SparkListenerSQLExecutionStart")) {
            guarded(() -> beginQuery((Long) Scala.get(event, "executionId"), event));
        } else if (kind.endsWith(".SparkListenerSQLAdaptiveExecutionUpdate")) {
            guarded(() -> Optional.ofNullable(changed((Long) Scala.get(event, "executionId"))).ifPresent(it -> it.replan(event)));
        } else if (kind.endsWith(".SparkListenerSQLAdaptiveSQLMetricUpdates")) {
            guarded(() -> Optional.ofNullable(queries.get(Scala.get(event, "executionId"))).ifPresent(SparkQuery::fallBehind));
        } else if (kind.endsWith(".SparkListenerSQLExecutionEnd")) {
            guarded(() -> endQuery(queries.remove(Scala.get(event, "executionId")), event));
        }
    }

    private void beginQuery(Long id, SparkListenerEvent event) {
        queries.put(id, new SparkQuery(id, event));
        try {
            Class<?> executions =
                    Class.forName("org.apache.spark.sql.execution.SQLExecution", true, event.getClass().getClassLoader());
            queries.get(id).findText(executions.getMethod("getQueryExecution", long.class).invoke(null, id));
        } catch (ReflectiveOperationException unlike) {
            // The event at its end has the same.
        }
    }

    private void endQuery(SparkQuery query, SparkListenerEvent event) {
        if (query != null) {
            changedQueries.remove(Scala.get(event, "executionId"));
            guarded(() -> query.findText(Scala.get(event, "qe")));
            add(query.note((Long) Scala.get(event, "time")));
        }
    }

    private SparkQuery changed(Long id) {
        SparkQuery query = queries.get(id);
        if (query != null) {
            changedQueries.add(id);
        }
        return query;
    }

    private static Long queryOf(Properties properties) {
        String id = properties == null ? null : properties.getProperty(EXECUTION_ID);
        return id == null ? null : Long.valueOf(id);
    }

    @Override
    public void onJobStart(SparkListenerJobStart event) {
        guarded(() -> stagesOfJobs.put(event.jobId(), Scala.list(event, "stageIds")));
    }

    /** Until then a stage may be tried again, for the tasks whose output was lost. */
    @Override
    public void onJobEnd(SparkListenerJobEnd event) {
        guarded(() -> {
            List<Object> ended = stagesOfJobs.remove(event.jobId());
            if (ended != null) {
                ended.stream().filter(stage -> jobOf(stage) == null).forEach(stages::remove);
            }
        });
    }

    /** Spark runs a stage for the oldest job that needs it. */
    private Integer jobOf(Object stage) {
        return stagesOfJobs.entrySet().stream().filter(job -> job.getValue().contains(stage)).map(Map.Entry::getKey)
                .findFirst().orElse(null);
    }

    @Override
    public void onStageSubmitted(SparkListenerStageSubmitted event) {
        guarded(() -> {
            int id = event.stageInfo().stageId();
            stages.computeIfAbsent(id, key -> new SparkStage(id, jobOf(id), queryOf(event.properties()))).isRunning = true;
            SparkQuery query = changed(queryOf(event.properties()));
            if (query != null) {
                Set<String> scopes = new HashSet<>();
                for (Object rdd : Scala.list(event.stageInfo(), "rddInfos")) {
                    Object scope = Scala.optional(rdd, "scope");
                    scopes.add(scope == null ? "" : (String) Scala.get(scope, "name"));
                }
                query.beginStage(id, scopes, event.properties().getProperty("spark.job.description") != null);
            }
        });
    }

    @Override
    public void onTaskStart(SparkListenerTaskStart event) {
        guarded(() -> {
            if (stages.containsKey(event.stageId())) {
                stages.get(event.stageId()).beginTask(event.taskInfo());
            }
        });
    }

    @Override
    public void onTaskEnd(SparkListenerTaskEnd event) {
        guarded(() -> {
            SparkStage stage = stages.get(event.stageId());
            if (stage != null) {
                stage.endTask(event.taskInfo(), event.taskMetrics());
                SparkQuery query = changed(stage.query);
                if (query != null && event.taskInfo().successful()) {
                    query.endTask(event.stageId(), Scala.list(event.taskInfo(), "accumulables"));
                }
            }
        });
    }

    @Override
    public void onStageCompleted(SparkListenerStageCompleted event) {
        guarded(() -> {
            SparkStage stage = stages.get(event.stageInfo().stageId());
            if (stage != null) {
                add(stage.complete(event.stageInfo().failureReason().isDefined(), System.currentTimeMillis()));
            }
        });
    }

    @Override
    public void onApplicationEnd(SparkListenerApplicationEnd event) {
        hasEnded.countDown();
    }

    private void add(String note) {
        if (pending.length() < MOST_PENDING_CHARS) {
            pending.append(note);
        }
        if (pending.length() > BATCH_CHARS) {
            handOver();
        }
    }

    private void handOver() {
        if (pending.length() > 0 && (!Agent.running || Agent.note(pending.toString()))) {
            pending.setLength(0);
        }
    }

    /** Gives the agent what has ended, and what runs as it stands. */
    synchronized void flush() {
        if (System.nanoTime() - repeatedNanos > REPEAT_NANOS) {
            repeatedNanos = System.nanoTime();
            changedQueries.addAll(queries.keySet());
        }
        long now = System.currentTimeMillis();
        changedQueries.retainAll(queries.keySet());
        changedQueries.forEach(id -> guarded(() -> add(queries.get(id).note(now))));
        changedQueries.clear();
        stages.values().stream().filter(stage -> stage.isRunning).forEach(stage -> add(stage.note(now)));
        handOver();
    }

    /** Spark ends its plugins while its last events are still on their way. */
    void flushLast() {
        SparkRecording.awaitUntil(hasEnded, System.nanoTime() + LAST_EVENTS_NANOS);
        synchronized (this) {
            changedQueries.addAll(queries.keySet());
            flush();
        }
    }

    @Override
    public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
        setSending(event.executorId(), false);
    }

    void setSending(String executor, boolean isSending) {
        synchronized (sending) {
            if (isSending) {
                sending.add(executor);
            } else if (sending.remove(executor)) {
                sending.notifyAll();
            }
        }
    }

    void awaitExecutors(long deadlineNanos) {
        synchronized (sending) {
            try {
                while (!sending.isEmpty() && deadlineNanos - System.nanoTime() > 0) {
                    TimeUnit.NANOSECONDS.timedWait(sending, deadlineNanos - System.nanoTime());
                }
            } catch (InterruptedException interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }
}
