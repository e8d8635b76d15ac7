import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** Uses CPU time in the finalizer, in a deep stack, in a pool, in a renamed thread and in the collector. */
public class Kinds {
    static final CountDownLatch FINALIZED = new CountDownLatch(1);
    static long pooled, third, fourth;

    static final class Finalizable {
        @Override
        @SuppressWarnings({"deprecation", "removal"})
        protected void finalize() {
            Cpu.burn(200);
            FINALIZED.countDown();
        }
    }

    static void recurse(int depth) {
        if (depth == 0) {
            Cpu.burn(200);
        } else {
            recurse(depth - 1);
        }
    }

    static void inThread(String name, Runnable work) throws InterruptedException {
        Thread thread = new Thread(work, name);
        thread.start();
        thread.join();
    }

    static String name(int task, int stage) {
        return "Executor task launch worker for task " + task + ".0 in stage " + stage + ".0 (TID " + task + ")";
    }

    static long stage(int stage) {
        long start = Cpu.nanos();
        for (int task = 0; task < 2; task++) {
            Thread.currentThread().setName(name(task, stage));
            Cpu.burn(200);
        }
        return Cpu.nanos() - start;
    }

    public static void main(String[] args) throws Exception {
        new Finalizable();
        List<int[]> live = new ArrayList<>();
        for (int i = 0; i < 1_000_000; i++) {
            live.add(new int[1]);
        }
        for (int i = 0; i < 4; i++) {
            System.gc();
        }
        FINALIZED.await();
        recurse(50);
        inThread("pool-1-thread-1", () -> pooled += Cpu.burn(100));
        inThread("pool-1-thread-2", () -> pooled += Cpu.burn(100));
        inThread("odd \"name\"\n\u001b[31m\uD83D\uDE00", () -> Cpu.burn(50));
        // Linking the concatenation takes tens of milliseconds, which the worker's first new name would be given.
        name(0, 0);
        inThread("worker", () -> {
            third = stage(3);
            fourth = stage(4);
        });
        Cpu.print("pooled", pooled);
        Cpu.print("third", third);
        Cpu.print("stages", third + fourth);
        System.out.println(live.size());
    }
}
