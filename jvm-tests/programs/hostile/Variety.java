import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Allocates one Item at each of COUNT distinct `stacks`, or in each of COUNT generated `classes`. Then it works in a
 * class that is loaded last.
 */
public class Variety {
    public static final class Item {}

    static final class Last {
        static volatile long state;

        static void work() {
            for (int i = 0; i < 30_000_000; i++) {
                state = state * 31 + i;
            }
        }
    }

    public static volatile Object sink;

    static void finish() {
        Last.work();
    }

    static void zero(long bits, int depth) {
        choose(bits, depth);
    }

    static void one(long bits, int depth) {
        choose(bits, depth);
    }

    static void choose(long bits, int depth) {
        if (depth == 0) {
            sink = new Item();
        } else if (bits % 2 == 0) {
            zero(bits / 2, depth - 1);
        } else {
            one(bits / 2, depth - 1);
        }
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        for (long i = Long.parseLong(args[1]); i > 0; i--) {
            if (args[0].equals("stacks")) {
                choose(i, 24);
            } else {
                Copies.of("Made0000000", "Made" + (1_000_000 + i)).getConstructor().newInstance();
            }
        }
        finish();
        for (String line : Files.readAllLines(Paths.get("/proc/self/status"))) {
            if (line.startsWith("VmHWM:")) {
                System.out.println("peak_mb=" + Long.parseLong(line.replaceAll("\\D", "")) / 1024.0);
            }
        }
    }
}
