/** Three phases of ARG milliseconds of CPU time, each in a method of its own, with pauses between them. */
public class Phases {
    static void first(long millis) {
        Work.burn(millis);
    }

    static void second(long millis) {
        Work.burn(millis);
    }

    static void third(long millis) {
        Work.burn(millis);
    }

    static void mark(String name) throws InterruptedException {
        Thread.sleep(400);
        System.out.println(name + "=" + System.currentTimeMillis());
        Thread.sleep(400);
    }

    /** A stall of the host can count as CPU time, so a phase may take more than was asked. */
    static void printUsed(String name, long before) {
        long millis = (Work.cpuNanos() - before) / 1_000_000;
        System.out.println(name + "_ms=" + millis);
    }

    public static void main(String[] args) throws InterruptedException {
        long millis = Long.parseLong(args[0]);
        // A timer that is late gives the time before to its next sample.
        Work.burn(50);
        long before = Work.cpuNanos();
        first(millis);
        printUsed("first", before);
        mark("second");
        before = Work.cpuNanos();
        second(millis);
        printUsed("second", before);
        mark("third");
        before = Work.cpuNanos();
        third(millis);
        printUsed("third", before);
        System.out.println("thread=" + Work.cpuNanos() / 1e6);
    }
}
