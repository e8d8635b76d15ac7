/** Runs one hot method until the JVM has had ARG milliseconds to compile it, and on until its stdin closes. */
public class Hot {
    static volatile long sink;

    static long spin(long x) {
        for (int i = 0; i < 20_000; i++) {
            x = Mixer.mix(x) + i; // The tests know this line.
        }
        return x;
    }

    public static void main(String[] args) throws Exception {
        Thread worker = new Thread(() -> {
            while (true) {
                sink = spin(sink);
            }
        });
        worker.setDaemon(true);
        worker.start();
        Thread.sleep(Long.parseLong(args[0]));
        System.out.println("ready");
        while (System.in.read() >= 0) {}
    }
}
