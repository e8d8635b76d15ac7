import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.Deflater;

/**
 * Usage: Ills ILL RATE COUNT. Beside an innocent cache, it calls the method ILL RATE times a second, and prints "ill"
 * after COUNT calls. It goes on until it is killed, or has made three times as many.
 */
public class Ills {
    static final List<Object> KEPT = new ArrayList<>();
    static final byte[] TEXT = new byte[100_000];
    static final Object GATE = new Object();
    static volatile Object sink;

    interface Ill {
        void step() throws Exception;
    }

    /** Each keeps a quarter of a MiB. */
    static void deflaters() {
        Deflater deflater = new Deflater();
        deflater.setInput(TEXT);
        deflater.deflate(new byte[1000]);
        KEPT.add(deflater);
    }

    static void buffers() {
        KEPT.add(ByteBuffer.allocateDirect(1 << 20));
    }

    static void objects() {
        for (int i = 0; i < 100; i++) {
            KEPT.add(new long[1300]);
            litter();
        }
    }

    static void litter() {
        sink = new byte[20_000];
    }

    static void threads() {
        Thread thread = new Thread(() -> {
            while (true) LockSupport.park();
        });
        thread.setDaemon(true);
        thread.start();
    }

    static final class Loader extends ClassLoader {
        Class<?> defineClass(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static void classes(byte[] bytes) {
        KEPT.add(new Loader().defineClass(bytes));
    }

    static void gate() throws InterruptedException {
        CountDownLatch waiters = new CountDownLatch(3);
        synchronized (GATE) {
            for (int i = 0; i < 3; i++) {
                new Thread(() -> {
                    synchronized (GATE) {
                        waiters.countDown();
                    }
                }).start();
            }
            Thread.sleep(500);
        }
        waiters.await();
    }

    static void pauses() {
        for (long end = System.nanoTime() + 200_000_000; System.nanoTime() < end; ) System.gc();
    }

    static void fillCache() {
        for (int i = 0; i < 40; i++) KEPT.add(new int[1 << 17]);
    }

    static void suffer(Ill ill, int rate, int count) throws Exception {
        fillCache();
        long start = System.nanoTime();
        for (int done = 1; done <= 3 * count; done++) {
            ill.step();
            // A machine that has stood still does not make up for it in one step.
            start = Math.max(start + 1_000_000_000L / rate, System.nanoTime() - 200_000_000);
            LockSupport.parkNanos(start - System.nanoTime());
            if (done == count) System.out.println("ill");
        }
        System.in.read();
    }

    static Ill named(String name) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (InputStream in = Ills.class.getResourceAsStream("Ills$Ill.class")) {
            for (int next; (next = in.read()) >= 0; ) bytes.write(next);
        }
        switch (name) {
            case "deflaters": return Ills::deflaters;
            case "buffers": return Ills::buffers;
            case "objects": return Ills::objects;
            case "threads": return Ills::threads;
            case "classes": return () -> classes(bytes.toByteArray());
            case "gate": return Ills::gate;
            case "pauses": return Ills::pauses;
            default: throw new IllegalArgumentException(name);
        }
    }

    public static void main(String[] args) throws Exception {
        suffer(named(args[0]), Integer.parseInt(args[1]), Integer.parseInt(args[2]));
    }
}
