/** Keeps its heap full to the last byte for ARG milliseconds, and then has the JVM free what it no longer needs. */
public class Starving {
    static Object[] held;

    static void fill(int slots) {
        try {
            while (true) {
                Object[] next = new Object[slots];
                next[0] = held;
                held = next;
            }
        } catch (OutOfMemoryError expected) {
            // Smaller ones may still fit.
        }
    }

    public static void main(String[] args) throws Exception {
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000;
        // Whatever is needed below is loaded while there is room.
        Thread.sleep(1);
        System.gc();
        for (int slots = 1 << 14; slots > 0; slots /= 4) {
            fill(slots);
        }
        while (System.nanoTime() < end) {
            Thread.sleep(10);
        }
        held = null;
        System.gc();
        while (Thread.getAllStackTraces().keySet().toString().contains("hprofrs-resolver")) {
            Thread.sleep(10);
        }
        System.gc();
        System.out.println("survived");
    }
}
