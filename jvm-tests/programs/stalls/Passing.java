/** For ARG milliseconds, threads queue for one monitor, work a little in it, and end at once. */
public class Passing {
    static final Object GATE = new Object();

    static void pass() {
        synchronized (GATE) {
            long end = System.nanoTime() + 1_000_000;
            while (System.nanoTime() < end) {
                Thread.yield();
            }
        }
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        Thread[] threads = new Thread[3];
        long end = System.currentTimeMillis() + Long.parseLong(args[0]);
        for (int turn = 0; System.currentTimeMillis() < end; turn++) {
            int place = turn % threads.length;
            if (threads[place] != null) {
                threads[place].join();
            }
            threads[place] = new Thread(Passing::pass, "passing");
            threads[place].start();
        }
        System.out.println("passed");
    }
}
