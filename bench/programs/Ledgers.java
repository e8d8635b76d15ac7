import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A thread that takes locks of both kinds all the time, and is kept waiting for one a hundred times a second. The
 * waits come by the clock: threads that meet by chance form convoys, and their run time varies by half.
 */
public class Ledgers {
    static class Ledger {
        final ReentrantLock lock = new ReentrantLock();
        final Map<Integer, Long> sums = new HashMap<>();

        synchronized void book(int account, long amount) {
            sums.merge(account, amount, Long::sum);
        }

        void bookUnderLock(int account, long amount) {
            lock.lock();
            try {
                book(account, amount);
            } finally {
                lock.unlock();
            }
        }
    }

    static void audit(Ledger shared) {
        while (true) {
            LockSupport.parkNanos(10_000_000);
            synchronized (shared) {
                LockSupport.parkNanos(200_000);
            }
            LockSupport.parkNanos(10_000_000);
            shared.lock.lock();
            LockSupport.parkNanos(200_000);
            shared.lock.unlock();
        }
    }

    static void work(Ledger own, Ledger shared) {
        for (int n = 0; n < 100_000; n++) {
            Ledger ledger = n % 100 < 2 ? shared : own;
            if (n % 2 == 0) ledger.book(n % 1000, n);
            else ledger.bookUnderLock(n % 1000, n);
        }
    }

    public static void main(String[] args) {
        Ledger own = new Ledger(), shared = new Ledger();
        Thread auditor = new Thread(() -> audit(shared));
        auditor.setDaemon(true);
        auditor.start();
        for (int i = 0; i < 100; i++) {
            work(own, shared);
        }
        long start = System.nanoTime();
        for (int i = 10 * Integer.parseInt(args[0]); i > 0; i--) {
            work(own, shared);
        }
        System.out.println("seconds=" + (System.nanoTime() - start) / 1e9);
    }
}
