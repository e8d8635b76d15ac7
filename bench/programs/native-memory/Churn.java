import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Field;

/** Does little but allocate and free: {@code Churn LIBRARY unsafe|c LARGEST_BYTES MILLIONS}. */
public class Churn {
    static final int HELD = 256;
    static final MethodHandle ALLOCATE = unsafe("allocateMemory", long.class);
    static final MethodHandle FREE = unsafe("freeMemory", long.class);
    static final MethodHandle PUT = unsafe("putLong", long.class, long.class);

    /** The JIT compiles a constant handle as it does a direct call, of which javac would warn. */
    static MethodHandle unsafe(String name, Class<?>... parameters) {
        try {
            Class<?> type = Class.forName("sun.misc.Unsafe");
            Field instance = type.getDeclaredField("theUnsafe");
            instance.setAccessible(true);
            return MethodHandles.lookup().unreflect(type.getMethod(name, parameters)).bindTo(instance.get(null));
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }

    static native void inC(int largest, int count);

    static native long cpuNanos();

    static void unsafely(int largest, int count) throws Throwable {
        long[] held = new long[HELD];
        for (int i = 0, random = 1; i < count; i++) {
            random = random * 1664525 + 1013904223;
            FREE.invokeExact(held[i % HELD]);
            held[i % HELD] = (long) ALLOCATE.invokeExact(16L + (random >>> 8 & largest - 1));
            PUT.invokeExact(held[i % HELD], (long) i);
        }
        for (long block : held) {
            FREE.invokeExact(block);
        }
    }

    public static void main(String[] args) throws Throwable {
        System.load(args[0]);
        int largest = Integer.parseInt(args[2]), rounds = 10 * Integer.parseInt(args[3]), count = 100_000;
        long start = 0;
        // The first tenth warms the JIT up. The clock is that of all threads, the profiler's too.
        for (int round = -rounds / 10; round < rounds; round++) {
            start = round == 0 ? cpuNanos() : start;
            if (args[1].equals("c")) {
                inC(largest, count);
            } else {
                unsafely(largest, count);
            }
        }
        System.out.println("ns=" + (cpuNanos() - start) / ((double) rounds * count));
    }
}
