import java.util.concurrent.Executors;

/** Runs ARG virtual threads, each of which leaves its carrier ten times in the middle of a call. */
public class Hopping {
    static void leaf() {}

    static void hop() throws InterruptedException {
        leaf();
        Thread.sleep(5);
        leaf();
        Thread.yield();
    }

    static Object task() throws InterruptedException {
        for (int i = 0; i < 5; i++) {
            hop();
        }
        return null;
    }

    public static void main(String[] args) {
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = Integer.parseInt(args[0]); i > 0; i--) {
                threads.submit(Hopping::task);
            }
        }
    }
}
