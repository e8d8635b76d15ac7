import java.util.Arrays;

/**
 * Spins on the clock, DEPTH frames deep, for SECONDS. At 100 samples a second the longest gaps between readings
 * are the samples, so it prints the median of that many. Gaps of a millisecond are the scheduler's.
 */
public class Pause {
    static final long[] GAPS = new long[1 << 20];
    static int count;
    /** The sum of the gaps, however long. */
    static long stolen;
    static volatile long sink;

    /** The arithmetic keeps most samples in Java code, and out of the clock's. */
    static void spin(long nanos) {
        long x = sink | 1;
        for (long before = System.nanoTime(), end = before + nanos; before < end; ) {
            for (int i = 0; i < 300; i++) {
                x ^= x << 13;
                x ^= x >>> 7;
            }
            long now = System.nanoTime();
            if (now - before > 1_500 && now - before < 1_000_000 && count < GAPS.length) {
                GAPS[count++] = now - before;
            }
            if (now - before > 5_000) {
                stolen += now - before;
            }
            before = now;
        }
        sink = x;
    }

    static int descend(int depth, long nanos) {
        if (depth == 0) {
            spin(nanos);
            return 0;
        }
        return descend(depth - 1, nanos) + 1;
    }

    public static void main(String[] args) {
        int depth = Integer.parseInt(args[0]);
        int seconds = Integer.parseInt(args[1]);
        for (int i = 0; i < 20_000; i++) {
            descend(depth, 20_000);
        }
        count = 0;
        stolen = 0;
        descend(depth, seconds * 1_000_000_000L);
        System.out.println("stolen_percent=" + stolen / 1e7 / seconds);
        Arrays.sort(GAPS, 0, count);
        System.out.println("gap_us=" + GAPS[Math.max(0, count - 50 * seconds)] / 1e3);
    }
}
