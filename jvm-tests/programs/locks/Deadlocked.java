import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/**
 * Makes three deadlocks of two threads each: on monitors, on locks, and on one of each. Another pair would deadlock
 * but for a timeout, and one thread only queues behind a deadlock. Each line of input then runs {@link Contended}.
 */
public class Deadlocked {
    static class Left {}

    static class Right {}

    static final List<Thread> threads = new ArrayList<>();
    static ThreadFactory factory = Thread::new;

    static Object hold(Object lock, boolean isTimed, Callable<?> body) throws Exception {
        if (!(lock instanceof Lock)) {
            synchronized (lock) {
                return body.call();
            }
        }
        if (isTimed) ((Lock) lock).tryLock(1, TimeUnit.HOURS);
        else ((Lock) lock).lock();
        return body.call();
    }

    static void start(String name, Callable<?> work) {
        Thread thread = factory.newThread(new FutureTask<>(work));
        thread.setName(name);
        thread.setDaemon(true);
        thread.start();
        threads.add(thread);
    }

    static void cross(String name, Object one, Object other, boolean isTimed) throws Exception {
        CountDownLatch bothHold = new CountDownLatch(2), bothGo = new CountDownLatch(2);
        Object[] locks = {one, other};
        for (int side : new int[] {0, 1}) {
            Callable<?> nothing = () -> null;
            start(name + "-" + side, () -> hold(locks[side], false, () -> {
                bothHold.countDown();
                bothHold.await();
                bothGo.countDown();
                return hold(locks[1 - side], isTimed, nothing);
            }));
        }
        bothGo.await();
    }

    public static void main(String[] args) throws Exception {
        if (args.length > 0 && args[0].equals("virtual")) {
            factory = (ThreadFactory) Class.forName("java.lang.Thread$Builder")
                .getMethod("factory").invoke(Thread.class.getMethod("ofVirtual").invoke(null));
        }
        Left left = new Left();
        cross("monitors", left, new Right(), false);
        cross("locks", new ReentrantLock(), new ReentrantLock(true), false);
        cross("mixed", new Left(), new ReentrantLock(), false);
        cross("timed", new ReentrantLock(), new ReentrantLock(), true);
        start("bystander", () -> hold(left, false, () -> null));
        for (Thread thread : threads) {
            while (thread.getState() == Thread.State.RUNNABLE) Thread.sleep(1);
        }
        System.out.println("deadlocked");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            Contended.main(new String[0]);
            System.out.println("done " + line);
        }
    }
}
