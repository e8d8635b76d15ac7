import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Allocates MEGABYTES in arrays of 1 KiB under DEPTH frames, at two sites in turn, after as much again to warm up:
 * {@code Sampled DEPTH MEGABYTES}. Prints the CPU time that this thread took for it, and that of the agent's threads.
 */
public class Sampled {
    static final int ARRAYS_A_DESCENT = 32;
    static volatile Object sink;

    static int descend(int depth) {
        if (depth > 0) {
            return descend(depth - 1) + 1;
        }
        for (int i = 0; i < ARRAYS_A_DESCENT; i += 2) {
            sink = new byte[1008];
            sink = new int[252];
        }
        return 0;
    }

    static void allocate(int depth, int megabytes) {
        for (int i = megabytes * (1024 / ARRAYS_A_DESCENT); i > 0; i--) {
            descend(depth);
        }
    }

    /** The frame by which the samples that count are found in a profile. */
    static void timed(int depth, int megabytes) {
        allocate(depth, megabytes);
    }

    public static void main(String[] args) throws Exception {
        int depth = Integer.parseInt(args[0]), megabytes = Integer.parseInt(args[1]);
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        allocate(depth, megabytes);
        double agent = Javac.cpuSeconds("hprofrs-");
        long start = threads.getCurrentThreadCpuTime();
        timed(depth, megabytes);
        System.out.println("seconds=" + (threads.getCurrentThreadCpuTime() - start) / 1e9);
        System.out.println("agent_cpu_seconds=" + (Javac.cpuSeconds("hprofrs-") - agent));
    }
}
