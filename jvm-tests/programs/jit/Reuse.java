import java.io.DataInputStream;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/** Runs ARG copies of one class in turn, each under its own name and then unloaded, so that their code shares addresses. */
public class Reuse extends ClassLoader {
    public static class Turn000 implements Runnable {
        static volatile long sink;

        @Override
        public void run() {
            long x = sink | 1;
            for (int i = 0; i < 2_000; i++) {
                x = (x ^ x >>> 29) * 0x9E3779B97F4A7C15L + i;
            }
            sink = x;
        }
    }

    static void takeTurn(String template, int turn) throws Exception {
        byte[] bytes = template.replace("Turn000", "Turn" + (100 + turn)).getBytes(StandardCharsets.ISO_8859_1);
        Class<?> copy = new Reuse().defineClass(null, bytes, 0, bytes.length);
        Runnable work = (Runnable) copy.getConstructor().newInstance();
        for (long end = System.nanoTime() + 100_000_000; System.nanoTime() < end; ) {
            work.run();
        }
    }

    public static void main(String[] args) throws Exception {
        InputStream in = Reuse.class.getResourceAsStream("Reuse$Turn000.class");
        byte[] template = new byte[in.available()];
        new DataInputStream(in).readFully(template);
        for (int turn = 0; turn < Integer.parseInt(args[0]); turn++) {
            takeTurn(new String(template, StandardCharsets.ISO_8859_1), turn);
            System.gc();
        }
    }
}
