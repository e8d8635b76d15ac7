import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.util.Random;
import java.util.concurrent.Callable;

/** Splits ARG milliseconds of CPU time 6:3:1 between three methods, beside threads that only wait. */
public class Split {
    static long large(double millis) {
        return Cpu.burn(millis); // The tests know this line.
    }

    static long medium(double millis) {
        return Cpu.burn(millis);
    }

    static long small(double millis) {
        return Cpu.burn(millis);
    }

    static Thread waitIn(String name, Callable<?> call) {
        Thread thread = new Thread(name) {
            @Override
            public void run() {
                try {
                    call.call();
                } catch (Exception e) {
                    e.printStackTrace();
                }
                Runtime.getRuntime().halt(9);
            }
        };
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    public static void main(String[] args) throws Exception {
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        Pipe pipe = Pipe.open();
        Thread[] waiting = {
            waitIn("waiting-accept", server::accept),
            waitIn("waiting-read", () -> pipe.source().read(ByteBuffer.allocate(1))),
            waitIn("waiting-sleep", () -> {
                Thread.sleep(Long.MAX_VALUE);
                return pipe;
            }),
        };

        // The clock's classes would otherwise load in the first method, outside what it measures.
        Cpu.nanos();
        // Rounds of uneven length cannot keep in step with the sampler.
        Random random = new Random(1);
        long large = 0, medium = 0, small = 0;
        while (large + medium + small < Long.parseLong(args[0]) * 1_000_000) {
            double unit = 2 + 4 * random.nextDouble();
            large += large(6 * unit);
            medium += medium(3 * unit);
            small += small(unit);
        }
        Cpu.print("large", large);
        Cpu.print("medium", medium);
        Cpu.print("small", small);
        Cpu.print("thread", Cpu.nanos());
        // They load classes on their way to the wait.
        Cpu.print("waiters", Cpu.nanos(waiting[0]) + Cpu.nanos(waiting[1]) + Cpu.nanos(waiting[2]));
    }
}
