import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.channels.Selector;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import jdk.jfr.FlightRecorder;

/** Does a little of all that a flight recording has events for. After "forever" it then computes until it is killed. */
public class Recorded {
    private static final int WAIT_MS = 60;

    static final class Gate {}

    static final List<Object> kept = new ArrayList<>();
    static volatile Object sink;
    static long state;

    public static void main(String[] args) throws Exception {
        compute();
        allocate();
        System.gc();
        contend();
        new CountDownLatch(1).await(WAIT_MS, TimeUnit.MILLISECONDS);
        Selector.open().select(5 * WAIT_MS);
        if (args[0].equals("forever")) {
            // A dump closes the chunk, and the recording goes on in another.
            FlightRecorder.getFlightRecorder().getRecordings().get(0).dump(Paths.get("dump.jfr"));
            System.out.println("dumped");
            while (true) {
                compute();
                Thread.sleep(5 * WAIT_MS);
            }
        }
    }

    static void compute() {
        long end = cpuNanos() + 300_000_000;
        while (cpuNanos() < end) {
            for (int i = 0; i < 1000; i++) {
                state += mix(i);
            }
        }
    }

    static long mix(long value) {
        for (int i = 0; i < 1000; i++) {
            value = value * 31 + (value >>> 7);
        }
        return value;
    }

    static long cpuNanos() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    /** 48 MiB on the heap, and 5 MiB outside it, of which 3 are kept. */
    static void allocate() {
        for (int i = 0; i < 48; i++) {
            sink = new long[1 << 17];
        }
        kept.add(ByteBuffer.allocateDirect(3 << 20));
        sink = ByteBuffer.allocateDirect(2 << 20);
        sink = null;
    }

    static void contend() throws InterruptedException {
        Gate gate = new Gate();
        ReentrantLock lock = new ReentrantLock();
        Thread rival = new Thread(() -> {
            synchronized (gate) {
                state++;
            }
            lock.lock();
        }, "rival");
        lock.lock();
        synchronized (gate) {
            rival.start();
            holdUp(rival, Thread.State.BLOCKED);
        }
        holdUp(rival, Thread.State.WAITING);
        lock.unlock();
        rival.join();
    }

    static void holdUp(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) {
            Thread.sleep(1);
        }
        Thread.sleep(WAIT_MS);
    }
}
