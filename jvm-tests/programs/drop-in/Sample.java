/** A little of all that the old agent records. With an argument, it does so again for each byte of input. */
public class Sample {
    static class Gate {}

    static class Kept {
        long mark = 0x1122334455667788L;
        byte[] text = {'k', 'e', 'p', 't', '-', 'b', 'y', 't', 'e', 's'};
    }

    static final Gate gate = new Gate();
    static Kept kept;
    static volatile long sink;

    static void spin() {
        for (int n = 0; n < 5_000_000; n++) sink += n;
    }

    static void work() throws Exception {
        kept = new Kept();
        spin();
        Thread rival = new Thread("rival") {
            public void run() {
                synchronized (gate) {
                    sink++;
                }
            }
        };
        synchronized (gate) {
            rival.start();
            while (rival.getState() != Thread.State.BLOCKED) Thread.sleep(1);
            gate.wait(5);
        }
        rival.join();
    }

    public static void main(String[] args) throws Exception {
        int rounds = 0;
        do {
            work();
            System.out.println("round " + ++rounds);
        } while (args.length > 0 && System.in.read() >= 0);
        System.exit(7);
    }
}
