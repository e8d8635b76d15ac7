/** A short program to profile, whose class file also has a little of everything that a rewriter must follow. */
public class Seed {
    static Object kept;
    final long start;

    Seed(boolean isLate) {
        this(isLate ? 1L << 40 : 0);
    }

    Seed(long start) {
        this.start = start;
    }

    synchronized double step(int number) {
        try {
            switch (number % 5) {
                case 0: kept = new int[number % 100]; break;
                case 1: kept = new String[2][3]; break;
                case 2: kept = new Object[1]; break;
                default: return start / (number % 1000) + 0.5;
            }
            switch (number) {
                case 10: case 100_000: throw new IllegalStateException();
            }
        } catch (RuntimeException expected) {
            kept = expected;
        } finally {
            number += 1000;
        }
        return number;
    }

    public static void main(String[] args) {
        Seed seed = new Seed(args.length > 0);
        Runnable work = () -> {
            for (int number = 0; number < 200_000; number++) {
                synchronized (seed) {
                    seed.step(number);
                }
            }
        };
        new Thread(work, "worker-1").start();
        work.run();
    }
}
