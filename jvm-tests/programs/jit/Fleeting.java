import java.io.DataInputStream;
import java.io.InputStream;

/** Has ARG copies of a class compiled and drops each at once, while another thread collects, to race the JVM's events. */
public class Fleeting extends ClassLoader {
    public static class Copy implements Runnable {
        static volatile int sink;

        @Override
        public void run() {
            sink++;
        }
    }

    public static void main(String[] args) throws Exception {
        InputStream in = Fleeting.class.getResourceAsStream("Fleeting$Copy.class");
        byte[] bytes = new byte[in.available()];
        new DataInputStream(in).readFully(bytes);
        System.out.println("ready");
        Thread collector = new Thread(() -> {
            while (true) {
                System.gc();
                java.util.concurrent.locks.LockSupport.parkNanos(2_000_000);
            }
        });
        collector.setDaemon(true);
        collector.start();
        for (int copy = Integer.parseInt(args[0]); copy > 0; copy--) {
            Class<?> type = new Fleeting().defineClass(null, bytes, 0, bytes.length);
            Runnable work = (Runnable) type.getConstructor().newInstance();
            for (int call = 0; call < 300; call++) {
                work.run();
            }
        }
    }
}
