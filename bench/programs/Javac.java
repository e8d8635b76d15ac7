import java.io.File;
import java.nio.file.Files;
import javax.tools.ToolProvider;

/** Runs javac with the arguments. Prints the CPU time of the agent's threads, and of the JVM's that sends it events. */
public class Javac {
    static String read(File thread, String name) throws Exception {
        return new String(Files.readAllBytes(new File(thread, name).toPath()));
    }

    static double cpuSeconds(String threadPrefix) throws Exception {
        long nanos = 0;
        for (File thread : new File("/proc/self/task").listFiles()) {
            try {
                if (read(thread, "comm").startsWith(threadPrefix)) {
                    nanos += Long.parseLong(read(thread, "schedstat").split(" ")[0]);
                }
            } catch (java.io.IOException ended) {
                continue;
            }
        }
        return nanos / 1e9;
    }

    public static void main(String[] args) throws Exception {
        if (ToolProvider.getSystemJavaCompiler().run(null, null, null, args) != 0) {
            System.exit(1);
        }
        System.out.println("agent_cpu_seconds=" + cpuSeconds("hprofrs-"));
        System.out.println("event_cpu_seconds=" + cpuSeconds("Service Thread"));
    }
}
