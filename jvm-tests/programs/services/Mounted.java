import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Computes on a virtual thread. */
public class Mounted {
    static void task() {
        Work.compute(800);
    }

    public static void main(String[] args) throws Exception {
        ExecutorService executor =
                (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        executor.submit(Mounted::task).get();
    }
}
