/**
 * Allocates MEGABYTES at each of three sites, in turns of about the largest of their sizes, which are SMALL, MEDIUM and
 * LARGE bytes. The work is shared among THREADS threads, up to AT_ONCE of which run at a time. Prints the truth.
 */
public class Mixed {
    static final int HEADER = 16;
    static volatile Object last;

    static void small(int bytes) {
        last = new byte[bytes - HEADER];
    }

    static void medium(int bytes) {
        last = new byte[bytes - HEADER];
    }

    static void large(int bytes) {
        last = new byte[bytes - HEADER];
    }

    /** The bytes of each site. ZGC may fail a thread in a small heap, so they are counted and not foretold. */
    static final long[] MADE = new long[3];

    /** Each site catches up with the large one at each turn. */
    static void work(long total, int[] sizes) {
        long small = 0;
        long medium = 0;
        long large = 0;
        try {
            while (large + sizes[2] <= total) {
                large(sizes[2]);
                large += sizes[2];
                while (small + sizes[0] <= large || medium + sizes[1] <= large) {
                    if (medium + sizes[1] <= large && (medium <= small || small + sizes[0] > large)) {
                        medium(sizes[1]);
                        medium += sizes[1];
                    } else {
                        small(sizes[0]);
                        small += sizes[0];
                    }
                }
            }
        } finally {
            synchronized (MADE) {
                MADE[0] += small;
                MADE[1] += medium;
                MADE[2] += large;
            }
        }
    }

    public static void main(String[] args) throws Exception {
        int[] sizes = {Integer.parseInt(args[1]), Integer.parseInt(args[2]), Integer.parseInt(args[3])};
        int threads = Integer.parseInt(args[4]);
        Thread[] running = new Thread[Integer.parseInt(args[5])];
        long share = (Long.parseLong(args[0]) << 20) / threads / sizes[2] * sizes[2];
        for (int i = 0; i < threads + running.length; i++) {
            int place = i % running.length;
            if (running[place] != null) {
                running[place].join();
            }
            if (i < threads) {
                running[place] = new Thread(() -> work(share, sizes));
                running[place].start();
            }
        }
        String[] names = {"small", "medium", "large"};
        for (int i = 0; i < names.length; i++) {
            System.out.println(names[i] + "=" + MADE[i]);
            System.out.println(names[i] + "_objects=" + MADE[i] / sizes[i]);
        }
    }
}
