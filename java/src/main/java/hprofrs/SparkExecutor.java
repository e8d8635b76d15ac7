package hprofrs;

import java.util.Map;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.deploy.SparkHadoopUtil;

/** Profiles an executor, and labels its tasks. In local mode the driver's profile serves for both. */
final class SparkExecutor implements ExecutorPlugin {
    private PluginContext context;
    /** These two are null if the executor runs unprofiled. */
    private volatile SparkTaskLabels labels;
    private SparkRecording recording;
    private String application;

    @Override
    public void init(PluginContext context, Map<String, String> fromDriver) {
        if (!fromDriver.containsKey(SparkDriver.IS_ON)) {
            return;
        }
        this.context = context;
        try {
            if (!context.executorID().equals("driver")) {
                record(new SparkSettings(context.conf()));
            }
            labels = new SparkTaskLabels();
        } catch (RuntimeException | LinkageError failure) {
            SparkLog.warn(SparkLog.reason(failure) + "; this executor runs unprofiled");
        }
    }

    private void record(SparkSettings settings) {
        SparkStore store = settings.isOnDriver()
                ? SparkChunk.storeOf((folder, chunk) -> sendToDriver(chunk))
                : new SparkHadoopStore(settings.dir, () -> SparkHadoopUtil.get().newConfiguration(context.conf()));
        // The cluster manager clears the working folder away, also after a kill.
        recording = new SparkRecording(settings, context.executorID(), ".", System.getProperty("java.io.tmpdir"));
        recording.sendTo(store, this::application, this::sayGoodbye);
        // A SIGTERM may come while Spark is in `shutdown`, and by then it has removed its own hook.
        Runtime.getRuntime().addShutdownHook(new Thread(recording::finish, "hprofrs exit"));
    }

    private String application() throws Exception {
        if (application == null) {
            application = (String) context.ask(SparkDriver.HELLO + context.executorID());
            if (application != null) {
                Agent.note(SparkNote.fact("application", application));
            }
        }
        return application;
    }

    private void sendToDriver(SparkChunk chunk) throws Exception {
        Object refusal = context.ask(chunk.toMessage());
        if (refusal != null) {
            throw new IllegalStateException(refusal.toString());
        }
    }

    private void sayGoodbye() {
        try {
            context.ask(SparkDriver.GOODBYE + context.executorID());
        } catch (Exception driverIsGone) {
            // Then it waits for nobody.
        }
    }

    @Override
    public void onTaskStart() {
        if (labels != null) {
            labels.begin(TaskContext.get());
        }
    }

    @Override
    public void onTaskSucceeded() {
        if (labels != null) {
            labels.end();
        }
    }

    @Override
    public void onTaskFailed(TaskFailedReason reason) {
        onTaskSucceeded();
    }

    @Override
    public void shutdown() {
        if (labels != null) {
            labels.close();
        }
        if (recording != null) {
            recording.finish();
        }
    }
}
