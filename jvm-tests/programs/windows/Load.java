import java.lang.management.ManagementFactory;
import java.util.concurrent.Callable;

/** Work is counted in steps, so that its phases know nothing of the clock's ticks. */
final class Load {
    static volatile long sink;

    /** Each takes about a quarter of a millisecond. */
    static void steps(int count) {
        for (int i = 0; i < count; i++) {
            step();
        }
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

    static long cpuMillis() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() / 1_000_000;
    }

    static void background(String name, Callable<?> call) {
        Thread thread = new Thread(() -> {
            try {
                call.call();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
    }
}
