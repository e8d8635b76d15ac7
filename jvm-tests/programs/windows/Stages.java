import java.util.concurrent.CountDownLatch;

/** Computes, sleeps, is blocked and reads a byte of its input, and prints the elapsed time of each. */
public class Stages {
    static final class Gate {}

    static final Gate GATE = new Gate();
    static long last;

    static void lap(String name) {
        long now = System.nanoTime();
        System.out.println(name + "=" + (now - last) / 1e6);
        last = now;
    }

    static void computing() {
        Load.steps(2000);
    }

    static void sleeping() throws Exception {
        Thread.sleep(800);
    }

    static void entering() {
        synchronized (GATE) {
            Load.sink++;
        }
    }

    static void reading() throws Exception {
        System.in.read();
    }

    public static void main(String[] args) throws Exception {
        lap("starting");
        CountDownLatch held = new CountDownLatch(1);
        Load.background("holder", () -> {
            synchronized (GATE) {
                held.countDown();
                Thread.sleep(900);
            }
            return null;
        });
        held.await();
        lap("starting");
        entering();
        lap("entering");
        computing();
        lap("computing");
        sleeping();
        lap("sleeping");
        reading();
        lap("reading");
        // No look vouches for a thread's last moments, and under Wine the looks can be 200 ms apart.
        Thread.sleep(400);
    }
}
