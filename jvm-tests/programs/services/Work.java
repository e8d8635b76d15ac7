import java.lang.management.ManagementFactory;

final class Work {
    static volatile long sink;

    /** Computes for this much elapsed time. */
    static void compute(long millis) {
        long end = System.nanoTime() + millis * 1_000_000;
        while (System.nanoTime() < end) {
            step();
        }
    }

    /** Computes for this much CPU time. */
    static void burn(long millis) {
        long end = cpuNanos() + millis * 1_000_000;
        while (cpuNanos() < end) {
            step();
        }
    }

    static long cpuNanos() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    static void step() {
        long x = sink | 1;
        for (long i = 0; i < 100_000; i++) {
            x ^= x << 13;
            x ^= x >>> 7;
            x ^= x << 17;
        }
        sink = x;
    }
}
