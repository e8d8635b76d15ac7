import java.io.File;
import java.io.FileOutputStream;
import java.io.OutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.v2.MiniMRYarnCluster;

/** Runs YARN with log aggregation in the working folder, and leaves the clients' settings in conf/. */
public class MiniCluster {
    /** JVMs that live for seconds are quicker without the optimizing compiler. */
    static final String LEAN = "-Xmx256m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

    public static void main(String[] args) throws Exception {
        // Hadoop's threads would keep a failed start alive.
        Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        String home = new File("").getAbsolutePath();
        System.setProperty("test.build.data", home + "/data");
        Configuration conf = new Configuration();
        conf.set("hadoop.tmp.dir", home + "/tmp");
        conf.set("yarn.app.mapreduce.am.staging-dir", home + "/staging");
        conf.set("yarn.log-aggregation-enable", "true");
        conf.set("yarn.nodemanager.remote-app-log-dir", home + "/aggregated");
        // Keeps what the tasks wrote, to compare with what comes out of the logs.
        conf.set("yarn.nodemanager.delete.debug-delay-sec", "3600");
        conf.set("yarn.nodemanager.disk-health-checker.enable", "false");
        conf.set("yarn.minicluster.control-resource-monitoring", "true");
        conf.set("mapreduce.minicluster.control-resource-monitoring", "true");
        // Otherwise the monitor leaves the kill to a cgroup, even where there is none.
        conf.set("yarn.nodemanager.resource.memory.enforced", "false");
        conf.set("yarn.nodemanager.vmem-check-enabled", "false");
        conf.set("yarn.nodemanager.container-monitor.interval-ms", "1000");
        conf.set("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "200");
        conf.set("yarn.scheduler.minimum-allocation-mb", "128");
        conf.set("yarn.scheduler.capacity.maximum-am-resource-percent", "1");
        conf.set("yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", "200");
        conf.set("yarn.app.mapreduce.am.command-opts", LEAN);
        conf.set("mapreduce.client.completion.pollinterval", "200");
        conf.set("mapreduce.task.io.sort.mb", "8");
        for (String kind : new String[] {"map", "reduce"}) {
            conf.set("mapreduce." + kind + ".java.opts", LEAN);
            conf.set("mapreduce." + kind + ".memory.mb", "512");
            conf.set("mapreduce." + kind + ".speculative", "false");
        }
        MiniMRYarnCluster cluster = new MiniMRYarnCluster("cluster", 1);
        cluster.init(conf);
        cluster.start();
        cluster.waitForNodeManagersToConnect(60_000);
        for (String name : new String[] {"core", "yarn", "mapred"}) {
            try (OutputStream out = new FileOutputStream("conf/" + name + "-site.xml")) {
                cluster.getConfig().writeXml(out);
            }
        }
        System.out.println("logs=" + cluster.getNodeManager(0).getConfig().get("yarn.nodemanager.log-dirs"));
        System.out.println("ready");
        System.in.read();
        cluster.stop();
        System.exit(0);
    }
}
