/**
 * Sleeps in methods that return, throw, recur and never end. It prints by its own clock what each took, in
 * milliseconds. With an argument it then waits in `idle`, and calls `late` for each byte of its input.
 */
public class Timed {
    static long slept;

    static final class Refused extends java.util.ArrayList<Object> {
        Refused() {
            super(-1);
        }
    }

    static void returns() throws Exception {
        Thread.sleep(100);
    }

    static void throwsLate() throws Exception {
        Thread.sleep(100);
        throw new IllegalStateException();
    }

    static void passesOn() throws Exception {
        throwsLate();
    }

    static void catches() throws Exception {
        try {
            passesOn();
        } catch (IllegalStateException expected) {
            try {
                new Refused();
            } catch (IllegalArgumentException alsoExpected) {
                long start = System.nanoTime();
                Thread.sleep(200);
                slept = System.nanoTime() - start;
            }
        }
    }

    static void ping(int depth) throws Exception {
        Thread.sleep(10);
        if (depth > 0) {
            pong(depth - 1);
        }
    }

    static void pong(int depth) throws Exception {
        ping(depth);
    }

    static void overflow() {
        overflow();
    }

    static void neverEnds() {
        try {
            Thread.sleep(Long.MAX_VALUE);
        } catch (InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    static void late() {
        System.out.println("called late");
    }

    static void idle() throws Exception {
        System.out.println("waiting");
        while (System.in.read() >= 0) {
            late();
        }
    }

    public static void main(String[] args) throws Exception {
        Thread daemon = new Thread(Timed::neverEnds);
        daemon.setDaemon(true);
        daemon.start();
        try {
            overflow();
        } catch (StackOverflowError expected) {
            while (daemon.getState() != Thread.State.TIMED_WAITING) {
                Thread.yield();
            }
        }
        long start = System.nanoTime();
        returns();
        long returned = System.nanoTime();
        catches();
        long caught = System.nanoTime();
        ping(19);
        long end = System.nanoTime();
        System.out.println("returns=" + (returned - start) / 1e6);
        System.out.println("catches=" + (caught - returned) / 1e6);
        System.out.println("after_catching=" + slept / 1e6);
        System.out.println("ping=" + (end - caught) / 1e6);
        if (args.length > 0) {
            idle();
        }
    }
}
