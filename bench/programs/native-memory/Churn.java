import java.lang.reflect.Field;

/** Does little but allocate and free: {@code Churn LIBRARY unsafe|c LARGEST_BYTES MILLIONS}. */
public class Churn {
    static final int HELD = 256;

    static native void inC(int largest, int count);

    static native long cpuNanos();

    static void unsafely(sun.misc.Unsafe unsafe, int largest, int count) {
        long[] held = new long[HELD];
        for (int i = 0, random = 1; i < count; i++) {
            random = random * 1664525 + 1013904223;
            unsafe.freeMemory(held[i % HELD]);
            held[i % HELD] = unsafe.allocateMemory(16 + (random >>> 8 & largest - 1));
            unsafe.putLong(held[i % HELD], i);
        }
        for (long block : held) {
            unsafe.freeMemory(block);
        }
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        Field instance = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        int largest = Integer.parseInt(args[2]), rounds = 10 * Integer.parseInt(args[3]), count = 100_000;
        long start = 0;
        // The first tenth warms the JIT up. The clock is that of all threads, the profiler's too.
        for (int round = -rounds / 10; round < rounds; round++) {
            start = round == 0 ? cpuNanos() : start;
            if (args[1].equals("c")) {
                inC(largest, count);
            } else {
                unsafely((sun.misc.Unsafe) instance.get(null), largest, count);
            }
        }
        System.out.println("ns=" + (cpuNanos() - start) / ((double) rounds * count));
    }
}
