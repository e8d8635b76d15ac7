import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** On THREADS threads, takes STEPS steps in all. Each makes about thirty small calls, in its own code and the JDK's. */
public class Calling implements Runnable {
    final Map<Integer, Integer> counts = new HashMap<>();
    final List<Integer> recent = new ArrayList<>();
    final int steps;

    Calling(int steps) {
        this.steps = steps;
    }

    static int fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    void step(int i) {
        Integer key = i & 63;
        Integer count = counts.get(key);
        counts.put(key, count == null ? 1 : (count + fib(4)) & 127);
        recent.add(key);
        if (recent.size() == 100) {
            recent.clear();
        }
    }

    @Override
    public void run() {
        for (int i = 0; i < steps; i++) {
            step(i);
        }
    }

    public static void main(String[] args) throws Exception {
        Thread[] threads = new Thread[Integer.parseInt(args[0])];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(new Calling(Integer.parseInt(args[1]) / threads.length));
            threads[i].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }
}
