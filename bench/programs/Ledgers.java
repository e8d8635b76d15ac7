import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.ReentrantLock;

/** Two threads that take locks of both kinds all the time, and now and then the same one. */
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

    static void work(Ledger shared, long entries) {
        Ledger own = new Ledger();
        for (long n = 0; n < entries; n++) {
            Ledger ledger = n % 100_000 < 2000 ? shared : own;
            if (n % 2 == 0) ledger.book((int) (n % 1000), n);
            else ledger.bookUnderLock((int) (n % 1000), n);
        }
    }

    public static void main(String[] args) throws Exception {
        long entries = Long.parseLong(args[0]) * 1_000_000, start = System.nanoTime();
        Ledger shared = new Ledger();
        Thread other = new Thread(() -> work(shared, entries));
        other.start();
        work(shared, entries);
        other.join();
        System.out.println("seconds=" + (System.nanoTime() - start) / 1e9);
    }
}
