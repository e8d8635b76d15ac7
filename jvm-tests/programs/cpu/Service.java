import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** Runs until its stdin closes. Each argument starts one kind of work, all of it before anyone attaches. */
public class Service {
    static final class Gate {}

    static final class Kept {}

    static final Gate GATE = new Gate();
    static final List<Kept> KEPT = new ArrayList<>();
    static final Random RANDOM = new Random(1);
    static volatile long large, medium, small;
    static volatile Object sink;

    interface Step {
        void run() throws InterruptedException;
    }

    static void repeat(String name, Step step) {
        Thread thread = new Thread(() -> {
            try {
                while (true) {
                    step.run();
                }
            } catch (InterruptedException e) {
                Runtime.getRuntime().halt(9);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
    }

    static void split() {
        double unit = 2 + 4 * RANDOM.nextDouble();
        large += Split.large(6 * unit);
        medium += Split.medium(3 * unit);
        small += Split.small(unit);
    }

    static void allocate() throws InterruptedException {
        for (int i = 0; i < 100; i++) {
            sink = new long[1000];
        }
        Thread.sleep(5);
    }

    static void contend() throws InterruptedException {
        synchronized (GATE) {
            Thread.sleep(10);
        }
        Thread.sleep(1);
    }

    static void doze() throws InterruptedException {
        Thread.sleep(Long.MAX_VALUE);
    }

    static void churn() throws InterruptedException {
        Thread brief = new Thread(Cpu::step, "brief");
        brief.start();
        brief.join();
    }

    public static void main(String[] args) throws Exception {
        for (String work : args) {
            if (work.equals("split")) {
                repeat("splitter", Service::split);
            } else if (work.equals("churn")) {
                repeat("churner", Service::churn);
            } else if (work.equals("mixed")) {
                while (KEPT.size() < 1234) {
                    KEPT.add(new Kept());
                }
                repeat("allocator", Service::allocate);
                repeat("first", Service::contend);
                repeat("second", Service::contend);
                repeat("sleeper", Service::doze);
            }
        }
        // Long enough for the hot code to be compiled.
        Cpu.burn(args.length == 0 ? 0 : 200);
        System.out.println("ready");
        while (System.in.read() >= 0) {}
        Cpu.print("large", large);
        Cpu.print("medium", medium);
        Cpu.print("small", small);
    }
}
