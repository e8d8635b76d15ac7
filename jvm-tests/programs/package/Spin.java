import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Spends args[0] milliseconds of CPU time, or 500, in Spin.inner under Spin.outer, and allocates a little. */
public class Spin {
    static volatile Object kept;
    static volatile long sum;

    static void inner() {
        for (int round = 0; round < 100_000; round++) {
            sum += round;
        }
        kept = new long[1000];
    }

    static void outer(ThreadMXBean threads, long nanos) {
        for (long end = threads.getCurrentThreadCpuTime() + nanos; threads.getCurrentThreadCpuTime() < end; ) {
            inner();
        }
    }

    public static void main(String[] args) {
        long millis = args.length > 0 ? Long.parseLong(args[0]) : 500;
        outer(ManagementFactory.getThreadMXBean(), millis * 1_000_000);
    }
}
