import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Calls a method that does next to nothing ARG times, and prints the milliseconds that this took. */
public class Tiny {
    static int count;

    static void tiny() {
        count++;
    }

    static void loop(int times) {
        for (int i = 0; i < times; i++) {
            tiny();
        }
    }

    public static void main(String[] args) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long cpu = threads.getCurrentThreadCpuTime();
        long start = System.nanoTime();
        loop(Integer.parseInt(args[0]));
        long elapsed = System.nanoTime() - start;
        cpu = threads.getCurrentThreadCpuTime() - cpu;
        System.out.println("elapsed_ms=" + elapsed / 1e6 + "\ncpu_ms=" + cpu / 1e6);
    }
}
