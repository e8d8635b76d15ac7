import java.io.IOException;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * Parks THREADS threads, and then for SECONDS takes HEAP MiB of the heap and DIRECT MiB of direct buffers each second.
 * Prints what share of a core the agent's writer has used meanwhile. With a fifth argument it maps and unmaps memory
 * without a pause instead, and prints the longest that took; if that is "smaps", another thread reads that file.
 */
public class Resident {
    static final List<Object> kept = new ArrayList<>();

    static Path writersClock() throws IOException {
        try (DirectoryStream<Path> tasks = Files.newDirectoryStream(Paths.get("/proc/self/task"))) {
            for (Path task : tasks) {
                String name = new String(Files.readAllBytes(task.resolve("comm")));
                if (name.startsWith("hprofrs") && name.contains("writer")) return task.resolve("schedstat");
            }
        }
        throw new IllegalStateException("the agent has no writer");
    }

    static long nanos(Path clock) throws IOException {
        return Long.parseLong(new String(Files.readAllBytes(clock)).split(" ")[0]);
    }

    static void daemon(Runnable work) {
        Thread thread = new Thread(work);
        thread.setDaemon(true);
        thread.start();
    }

    static void readSmaps() {
        try {
            for (; ; Thread.sleep(1000)) Files.readAllBytes(Paths.get("/proc/self/smaps"));
        } catch (IOException | InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    /** Blocks of this size always get a mapping of their own. Every 100 ms, one of 8 MiB is also kept. */
    static long longestMapping(int seconds) throws Exception {
        Field instance = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        Object unsafe = instance.get(null);
        java.lang.reflect.Method allocate = instance.getType().getMethod("allocateMemory", long.class);
        java.lang.reflect.Method free = instance.getType().getMethod("freeMemory", long.class);
        long longest = 0;
        for (int step = 0; step < 10 * seconds; step++) {
            kept.add(ByteBuffer.allocateDirect(8 << 20));
            for (long end = System.nanoTime() + 100_000_000, start; (start = System.nanoTime()) < end; ) {
                free.invoke(unsafe, allocate.invoke(unsafe, 40L << 20));
                if (step >= 10) longest = Math.max(longest, System.nanoTime() - start);
            }
        }
        return longest;
    }

    public static void main(String[] args) throws Exception {
        int seconds = Integer.parseInt(args[1]);
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            daemon(() -> {
                while (true) LockSupport.park();
            });
        }
        if (args.length > 4) {
            if (args[4].equals("smaps")) daemon(Resident::readSmaps);
            System.out.println("longest_ms=" + longestMapping(seconds) / 1e6);
            return;
        }
        Path clock = writersClock();
        Thread.sleep(3000);
        long start = System.nanoTime(), before = nanos(clock);
        for (int second = 0; second < seconds; second++) {
            for (int i = Integer.parseInt(args[2]); i > 0; i -= 8) kept.add(new byte[(8 << 20) - 64]);
            for (int i = Integer.parseInt(args[3]); i > 0; i--) kept.add(ByteBuffer.allocateDirect(1 << 20));
            Thread.sleep(1000);
        }
        System.out.println("percent=" + 100.0 * (nanos(clock) - before) / (System.nanoTime() - start));
    }
}
