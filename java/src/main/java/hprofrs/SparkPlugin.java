package hprofrs;

import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;

/**
 * Profiles a Spark application's driver and executors, by query, stage and operator.
 *
 * <pre>
 * spark-submit --jars hprofrs.jar --conf spark.plugins=hprofrs.SparkPlugin \
 *     --conf spark.hprofrs.dir=hdfs:///profiles app.py
 * </pre>
 *
 * <p>{@code spark.hprofrs.dir} is a folder on the driver, or a Hadoop URI. {@code spark.hprofrs.options} has the agent's
 * options. After a bad setting the plugin logs one line, and the application runs unprofiled.
 */
public final class SparkPlugin implements org.apache.spark.api.plugin.SparkPlugin {
    /** For Spark, which calls it for {@code spark.plugins=hprofrs.SparkPlugin}. */
    public SparkPlugin() {}

    @Override
    public DriverPlugin driverPlugin() {
        return new SparkDriver();
    }

    @Override
    public ExecutorPlugin executorPlugin() {
        return new SparkExecutor();
    }
}
