import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import java.util.function.LongSupplier;

/** Repeats the scenario NAME for SECONDS, and prints each distinct result. Every round should give the same. */
public class Hostile {
    /** Where the agent writes. */
    static final File OUT = new File("out");

    static native void countProfilingSignals();

    static native long profilingSignals();

    static Object threads() throws InterruptedException {
        Busy busy = new Busy();
        Thread[] threads = new Thread[24];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(busy::getAsLong);
            threads[i].start();
            threads[i].setName("renamed-" + (char) ('a' + i));
        }
        for (Thread thread : threads) {
            thread.join();
        }
        return busy.total;
    }

    static Object loaders() throws Exception {
        long sum = 0;
        for (int i = 0; i < 60; i++) {
            sum += ((LongSupplier) Copies.of("Busy", "Busy").getConstructor().newInstance()).getAsLong();
        }
        System.gc();
        return sum;
    }

    static int descend(Object held) {
        synchronized (held) {
            return descend(new int[1]) + 1;
        }
    }

    static Object overflow() throws InterruptedException {
        int[] caught = new int[1];
        Runnable overflow = () -> {
            try {
                descend(caught);
            } catch (StackOverflowError expected) {
                caught[0]++;
            }
        };
        overflow.run();
        Thread small = new Thread(null, overflow, "small", 256 << 10);
        small.start();
        small.join();
        return caught[0];
    }

    static Object fullHeap() {
        Object[] held = null;
        try {
            while (true) {
                held = new Object[] {held, new long[8 << 10]};
            }
        } catch (OutOfMemoryError expected) {
            for (int i = 0; i < 64; i++) {
                held = (Object[]) held[0];
            }
        }
        return new Busy().getAsLong() + held.length;
    }

    static Object children() throws Exception {
        // A child must not hold the profile open.
        String script = "ls -l /proc/$$/fd 2>/dev/null | grep -c /out/; exit 3";
        Process child = new ProcessBuilder("sh", "-c", script).redirectErrorStream(true).start();
        try (InputStream output = child.getInputStream()) {
            return (char) output.read() + " " + child.waitFor() + " " + new Busy().getAsLong();
        } finally {
            child.destroy();
        }
    }

    static Object ownSignal() {
        for (long before = profilingSignals(); profilingSignals() < before + 5; ) {
            new Busy().getAsLong();
        }
        return "signalled";
    }

    static Object descriptors() throws Exception {
        Object sum = threads();
        List<InputStream> open = new ArrayList<>();
        try {
            while (true) {
                open.add(new FileInputStream("/dev/null"));
            }
        } catch (IOException expected) {
            sum = sum + " " + threads();
            Thread.sleep(300);
        }
        for (InputStream stream : open) {
            stream.close();
        }
        return sum;
    }

    static Object fullDisk() throws Exception {
        File filler = new File(OUT, "filler");
        try (FileOutputStream stream = new FileOutputStream(filler)) {
            while (true) {
                stream.write(new byte[4096]);
            }
        } catch (IOException expected) {
            Thread.sleep(300);
            return threads();
        } finally {
            filler.delete();
        }
    }

    static Object vanishingFolder() throws Exception {
        while (!OUT.delete()) {
            for (File file : OUT.listFiles()) {
                file.delete();
            }
        }
        Object sum = threads();
        Thread.sleep(200);
        OUT.mkdir();
        Thread.sleep(100);
        return sum;
    }

    static Callable<Object> scenario(String name) {
        switch (name) {
            case "loaders":
                return Hostile::loaders;
            case "overflow":
                return Hostile::overflow;
            case "full_heap":
                return Hostile::fullHeap;
            case "children":
                return Hostile::children;
            case "own_signal":
                System.load(new File("libsigprof.so").getAbsolutePath());
                countProfilingSignals();
                return Hostile::ownSignal;
            case "few_descriptors":
                return Hostile::descriptors;
            case "full_disk":
                return Hostile::fullDisk;
            case "vanishing_folder":
                return Hostile::vanishingFolder;
            default:
                return Hostile::threads;
        }
    }

    public static void main(String[] args) throws Exception {
        Callable<Object> round = scenario(args[0]);
        TreeSet<String> results = new TreeSet<>();
        new Busy().getAsLong();
        System.out.println("ready");
        long end = System.nanoTime() + Long.parseLong(args[1]) * 1_000_000_000;
        do {
            results.add(String.valueOf(round.call()));
        } while (System.nanoTime() < end);
        System.out.println("results " + results);

        if (args[0].equals("exit") || args[0].equals("halt")) {
            for (int i = 0; i < 3; i++) {
                new Thread(args[0].equals("exit") ? () -> System.exit(7) : () -> Runtime.getRuntime().halt(7)).start();
            }
            while (true) {
                round.call();
            }
        }
    }
}
