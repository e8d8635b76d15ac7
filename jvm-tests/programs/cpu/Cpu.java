import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Uses CPU time and measures it. */
final class Cpu {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static volatile long sink;

    static long nanos() {
        return THREADS.getCurrentThreadCpuTime();
    }

    /** A few tenths of a millisecond of arithmetic. */
    static void step() {
        long x = sink | 1;
        for (long i = 0; i < 100_000; i++) {
            x ^= x << 13;
            x ^= x >>> 7;
            x ^= x << 17;
        }
        sink = x;
    }

    /** Works until the thread has used this much more CPU time, and gives the nanoseconds that it took. */
    static long burn(double millis) {
        long start = nanos();
        long used;
        do {
            step();
            used = nanos() - start;
        } while (used < millis * 1e6);
        return used;
    }

    static long nanos(Thread thread) {
        return THREADS.getThreadCpuTime(thread.getId());
    }

    static void print(String name, long nanos) {
        System.out.println(name + "=" + nanos / 1e6);
    }
}
