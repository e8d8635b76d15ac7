import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.zip.Deflater;

/** Splits ARG milliseconds of CPU time 6:3:1 between three methods, beside blocked threads. Then it works in C. */
public class Shares {
    static void large(int unit) {
        Load.steps(6 * unit);
    }

    static void medium(int unit) {
        Load.steps(3 * unit);
    }

    static void small(int unit) {
        Load.steps(unit);
    }

    static void compress(byte[] noise) {
        Deflater deflater = new Deflater();
        deflater.setInput(noise);
        deflater.finish();
        deflater.deflate(new byte[2 * noise.length]);
        deflater.end();
    }

    public static void main(String[] args) throws Exception {
        Load.background("blocked-read", System.in::read);
        Load.background("blocked-park", () -> {
            new CountDownLatch(1).await();
            return null;
        });
        Load.background("blocked-sleep", () -> {
            Thread.sleep(Long.MAX_VALUE);
            return null;
        });
        Load.steps(200);
        Random random = new Random(1);
        long start = Load.cpuMillis();
        while (Load.cpuMillis() - start < Long.parseLong(args[0])) {
            int unit = 60 + random.nextInt(60);
            large(unit);
            medium(unit);
            small(unit);
        }
        System.out.println("split=" + (Load.cpuMillis() - start));

        byte[] noise = new byte[2 << 20];
        random.nextBytes(noise);
        start = Load.cpuMillis();
        while (Load.cpuMillis() - start < 800) {
            compress(noise);
        }
        System.out.println("compress=" + (Load.cpuMillis() - start));
    }
}
