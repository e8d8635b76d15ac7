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

    public static void main(String[] args) throws InterruptedException {
        long millis = Long.parseLong(args[0]);
        Work.cpuNanos();
        first(millis);
        mark("second");
        second(millis);
        mark("third");
        third(millis);
        System.out.println("thread=" + Work.cpuNanos() / 1e6);
    }
}
