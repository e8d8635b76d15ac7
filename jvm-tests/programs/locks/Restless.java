import java.util.concurrent.locks.ReentrantLock;

/** Threads that fight over two monitors and two locks, always in one order, and call wait very often. */
public class Restless {
    static final Object outer = new Object(), inner = new Object();
    static final ReentrantLock first = new ReentrantLock(true), second = new ReentrantLock();
    static long count;

    public static void main(String[] args) throws Exception {
        Thread[] threads = new Thread[6];
        for (int n = 0; n < threads.length; n++) {
            threads[n] = new Thread(() -> {
                for (int turn = 0; turn < 2000; turn++) {
                    first.lock();
                    synchronized (outer) {
                        first.unlock();
                        second.lock();
                        synchronized (inner) {
                            count++;
                        }
                        second.unlock();
                    }
                }
            });
            threads[n].start();
        }
        for (int call = 0; call < 30_000; call++) {
            Thread.currentThread().interrupt();
            synchronized (inner) {
                try {
                    inner.wait();
                } catch (InterruptedException expected) {
                }
            }
        }
        for (Thread thread : threads) thread.join();
        System.out.println("count=" + count);
    }
}
