import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongSupplier;

/** Computes, allocates, throws and takes both kinds of lock, to the same result each time. */
public class Busy implements LongSupplier {
    private final ReentrantLock lock = new ReentrantLock();
    long total;

    private static int checked(int value) {
        if (value % 97 == 0) {
            throw new IllegalArgumentException();
        }
        return value;
    }

    @Override
    public long getAsLong() {
        Map<String, int[]> table = new HashMap<>();
        long sum = 0;
        for (int i = 0; i < 400; i++) {
            try {
                sum += table.computeIfAbsent("key" + checked(i) % 61, key -> new int[key.length()]).clone().length;
            } catch (IllegalArgumentException expected) {
                synchronized (this) {
                    Thread.yield();
                }
            }
        }
        lock.lock();
        try {
            Thread.yield();
            total += sum;
        } finally {
            lock.unlock();
        }
        return sum;
    }
}
