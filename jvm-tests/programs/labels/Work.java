final class Work {
    static volatile long sink;

    /** About a millisecond of arithmetic for each step. */
    static void compute(int steps) {
        for (int step = 0; step < steps; step++) {
            long x = sink | 1;
            for (long i = 0; i < 500_000; i++) {
                x ^= x << 13;
                x ^= x >>> 7;
                x ^= x << 17;
            }
            sink = x;
        }
    }
}
