import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Sleeps, reads, computes, parks, waits and is blocked, each for a measured time, beside ARG parked threads. */
public class Waits {
    static final Object GATE = new Object();

    interface Step {
        void run() throws Exception;
    }

    static void background(String name, Step step) {
        Thread thread = new Thread(() -> {
            try {
                step.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
    }

    static void time(String name, Step step) throws Exception {
        long start = System.nanoTime();
        step.run();
        System.out.println(name + "=" + (System.nanoTime() - start) / 1e6);
    }

    static void sleeping() throws Exception {
        Thread.sleep(900);
    }

    static void reading(Pipe pipe) throws Exception {
        pipe.source().read(ByteBuffer.allocate(1));
    }

    static void computing() {
        Work.compute(600);
    }

    static void parking() {
        LockSupport.parkNanos(400_000_000);
    }

    static void waiting() throws Exception {
        synchronized (GATE) {
            GATE.wait(400);
        }
    }

    static void entering() {
        synchronized (GATE) {
            Work.sink++;
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            background("idle-" + i, () -> new CountDownLatch(1).await());
        }
        long start = System.nanoTime();
        time("computing", Waits::computing);
        time("sleeping", Waits::sleeping);
        Pipe pipe = Pipe.open();
        background("writer", () -> {
            Thread.sleep(700);
            pipe.sink().write(ByteBuffer.allocate(1));
        });
        time("reading", () -> reading(pipe));
        time("parking", Waits::parking);
        time("waiting", Waits::waiting);
        CountDownLatch held = new CountDownLatch(1);
        background("holder", () -> {
            synchronized (GATE) {
                held.countDown();
                Thread.sleep(500);
            }
        });
        held.await();
        time("entering", Waits::entering);
        System.out.println("all=" + (System.nanoTime() - start) / 1e6);
    }
}
