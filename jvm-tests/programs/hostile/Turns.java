import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.function.LongSupplier;

/**
 * TurnA and TurnB take ROUNDS turns of equal work, each time in a loader that is collected at once. So many IDLE classes
 * are generated before that.
 */
public class Turns {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    static void callA(LongSupplier turn) {
        turn.getAsLong();
    }

    static void callB(LongSupplier turn) {
        turn.getAsLong();
    }

    static long take(String name) throws Exception {
        LongSupplier turn = (LongSupplier) Copies.of("Turn0", name).getConstructor().newInstance();
        long start = THREADS.getCurrentThreadCpuTime();
        if (name.equals("TurnA")) {
            callA(turn);
        } else {
            callB(turn);
        }
        return THREADS.getCurrentThreadCpuTime() - start;
    }

    public static void main(String[] args) throws Exception {
        for (int idle = Integer.parseInt(args[1]); idle > 0; idle--) {
            Copies.of("Turn0", "Turn1").getConstructor();
        }
        long[] nanos = new long[2];
        for (int round = 0; round < 2 * Integer.parseInt(args[0]); round++) {
            nanos[round % 2] += take(round % 2 == 0 ? "TurnA" : "TurnB");
            System.gc();
            System.gc();
        }
        System.out.println("a=" + nanos[0] / 1e6);
        System.out.println("b=" + nanos[1] / 1e6);
        System.out.println("unloaded=" + ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
