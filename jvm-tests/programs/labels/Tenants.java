import hprofrs.Label;
import hprofrs.Profiler;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Until its input has a line, threads serve tenants in turn, each under a method that says which labels it should have.
 * Arguments: platform or virtual, and the options if it is to start the profile itself.
 */
@SuppressWarnings("try")
public class Tenants {
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static volatile boolean isDone;
    static final java.util.Queue<long[]> KEPT = new java.util.concurrent.ArrayBlockingQueue<>(1000);

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 1) {
            Profiler.start(arguments[1]);
        }
        ThreadFactory factory = Thread::new;
        if (arguments[0].equals("virtual")) {
            Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
            factory = (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        }
        CountDownLatch ended = new CountDownLatch(3);
        for (int thread = 0; thread < 3; thread++) {
            factory.newThread(() -> {
                while (!isDone) {
                    round();
                }
                ended.countDown();
            }).start();
        }
        System.out.println("serving");
        System.in.read();
        isDone = true;
        ended.await();
        Profiler.stop();
    }

    static void round() {
        try (Label tenant = Profiler.label("tenant", "a")) {
            asA();
            try (Label inner = Profiler.label("tenant", "b"); Label step = Profiler.label("step", "pay")) {
                asPayingB();
            }
            asA();
        }
        asNobody();
    }

    static void asA() {
        serve();
    }

    static void asPayingB() {
        serve();
    }

    static void asNobody() {
        serve();
    }

    static void serve() {
        Work.compute(2);
        KEPT.offer(new long[4000]);
        synchronized (MONITOR) {
            LockSupport.parkNanos(3_000_000);
        }
        LOCK.lock();
        LockSupport.parkNanos(12_000_000);
        LOCK.unlock();
    }
}
