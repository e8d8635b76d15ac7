package hprofrs;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.PluginContext;

/** Checks the settings, profiles the driver, notes queries and stages, and takes in what executors send. */
final class SparkDriver implements DriverPlugin {
    /** In what {@link #init} hands to the executors, if they are to be profiled. */
    static final String IS_ON = "on";
    /** An executor's first and last messages, each before its id. The first is answered with the application's name. */
    static final String HELLO = "hello ";
    static final String GOODBYE = "goodbye ";
    /** One thread of Spark's serves all plugins, and the exit waits for it. */
    private static final long DISK_PATIENCE_MILLIS = 2000;

    private final ThreadPoolExecutor disk = new ThreadPoolExecutor(0, 1, 10, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), work -> {
        Thread thread = new Thread(work, "hprofrs receiver");
        thread.setDaemon(true);
        return thread;
    });
    private final SparkEvents events = new SparkEvents();
    private Future<?> lastOnDisk;
    private SparkContext spark;
    private SparkSettings settings;
    /** Null unless the profiles go to the driver's own disk. */
    private Path localDir;
    private SparkStore store;
    /** Null if the application runs unprofiled. */
    private SparkRecording recording;
    private volatile String application;

    @Override
    public Map<String, String> init(SparkContext spark, PluginContext context) {
        try {
            this.spark = spark;
            settings = new SparkSettings(context.conf());
            store = settings.isOnDriver() ? openFolder() : openHadoop(new Configuration(spark.hadoopConfiguration()));
            recording = new SparkRecording(settings, "driver", System.getProperty("java.io.tmpdir"), ".");
            spark.addSparkListener(events);
            recording.sendTo(store, this::beginRound, () -> {});
            return Collections.singletonMap(IS_ON, "y");
        } catch (RuntimeException | LinkageError failure) {
            SparkLog.warn(SparkLog.reason(failure) + "; the application runs unprofiled");
            return Collections.emptyMap();
        }
    }

    private SparkStore openFolder() {
        localDir = new File(settings.dir.toUri().getPath()).toPath().toAbsolutePath();
        try {
            onDisk(settings.exitTimeoutMillis, () -> {
                // It may be a link, which createDirectories refuses before JDK 20.
                if (!Files.isDirectory(localDir)) {
                    Files.createDirectories(localDir);
                }
                if (!Files.isWritable(localDir)) {
                    throw new IOException("it is read-only");
                }
                return null;
            });
        } catch (ExecutionException refused) {
            throw new IllegalArgumentException(
                    SparkSettings.DIR + ": cannot write to " + localDir + ": " + refused.getCause());
        } catch (TimeoutException slow) {
            // That is no fault of the setting, and may pass.
        }
        return SparkChunk.storeOf((folder, chunk) -> chunk.writeTo(localDir.resolve(folder)));
    }

    private SparkStore openHadoop(Configuration configuration) {
        try {
            FileSystem.getFileSystemClass(settings.dir.toUri().getScheme(), configuration);
        } catch (IOException | RuntimeException | LinkageError unknown) {
            throw new IllegalArgumentException(SparkSettings.DIR + ": " + unknown.getMessage());
        }
        return new SparkHadoopStore(settings.dir, () -> configuration);
    }

    /** While earlier work hangs, it does not wait at all. */
    private synchronized void onDisk(long patienceMillis, Callable<?> work) throws ExecutionException, TimeoutException {
        if (lastOnDisk != null && !lastOnDisk.isDone()) {
            throw new TimeoutException();
        }
        FutureTask<?> task = new FutureTask<>(work);
        lastOnDisk = task;
        disk.execute(task);
        try {
            task.get(patienceMillis, TimeUnit.MILLISECONDS);
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw new TimeoutException();
        }
    }

    private String beginRound() {
        events.flush();
        return application;
    }

    /** The first call that knows the application's id. */
    @Override
    public void registerMetrics(String id, PluginContext context) {
        if (recording == null) {
            return;
        }
        // A second attempt numbers its executors and stages afresh.
        String attempt = spark.applicationAttemptId().isDefined() ? spark.applicationAttemptId().get() : "1";
        application = SparkText.fileName(attempt.equals("1") ? id : id + "_" + attempt);
        Agent.note(SparkNote.fact("application", application));
        SparkLog.info("the profiles go to " + (localDir == null ? settings.dir : localDir) + "/" + application);
    }

    /** A chunk is answered with null, or with the reason why it was not written. */
    @Override
    public Object receive(Object message) {
        if (message instanceof String) {
            String text = (String) message;
            events.setSending(text.substring(text.indexOf(' ') + 1), text.startsWith(HELLO));
            return application;
        }
        try {
            onDisk(DISK_PATIENCE_MILLIS, () -> {
                SparkChunk.ofMessage((Object[]) message).writeTo(localDir.resolve(application));
                return null;
            });
            return null;
        } catch (ExecutionException failed) {
            return "the driver says " + failed.getCause();
        } catch (TimeoutException slow) {
            return "the driver's disk does not answer";
        }
    }

    /** Executors have just been told to stop. Their messages, and under YARN their containers, last only until this returns. */
    @Override
    public void shutdown() {
        if (recording != null) {
            long deadlineNanos = recording.end(events::flushLast);
            recording.finish();
            events.awaitExecutors(deadlineNanos);
        }
    }
}
