import hprofrs.Label;
import hprofrs.Profiler;
import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;

/** Uses the API in the way that its argument names. Each step allocates once, so a profile shows the labels it had. */
@SuppressWarnings("try")
public class Steps {
    static final String SITES = "heap=sites,allocinterval=64k,verbose=n,file=";
    static volatile Object sink;

    public static void main(String[] arguments) throws Exception {
        Steps.class.getDeclaredMethod(arguments[0]).invoke(null);
    }

    /** The array is so large that it is always sampled. */
    static void step(String name) {
        try (Label label = Profiler.label("at", name)) {
            sink = new long[1 << 20];
        }
    }

    static void refused(Runnable call) {
        try {
            call.run();
        } catch (RuntimeException refusal) {
            System.out.println(refusal);
        }
    }

    static void await(Callable<Boolean> condition) throws Exception {
        while (!condition.call()) {
            Thread.sleep(10);
        }
    }

    /** Without any call that would load the agent. */
    static void plain() throws Exception {
        step("plain");
        System.out.println(Profiler.isRunning() ? "profiled" : "unprofiled");
    }

    static void inTurn() throws Exception {
        Label early = Profiler.label("early", "lost");
        Profiler.stop();
        System.out.println("loaded " + new String(Files.readAllBytes(Paths.get("/proc/self/maps"))).contains("hprofrs-agent"));
        refused(() -> Profiler.start("cpu=fast"));
        refused(() -> Profiler.start("file=nowhere/x.hprof"));
        Profiler.start(SITES + "first.hprof");
        refused(() -> Profiler.start(SITES + "other.hprof"));
        early.close();

        Label outer = Profiler.label("k", "outer");
        Label inner = Profiler.label("k", "inner");
        Label other = Profiler.label("j", "x");
        outer.close();
        step("1");
        inner.close();
        inner.close();
        // Each takes over from the one before, for longer than labels can nest.
        Label relay = Profiler.label("relay", "0");
        for (int leg = 1; leg < 100; leg++) {
            Label next = Profiler.label("relay", "" + leg);
            relay.close();
            relay = next;
        }
        relay.close();
        step("2");
        Thread closer = new Thread(() -> {
            step("3");
            other.close();
        });
        closer.start();
        closer.join();
        step("4");

        Label kept = Profiler.label("k", "é\uD83D\uDE00 ;:%\n");
        try (Label none = Profiler.label("k", null); Label nothing = Profiler.label(null, "x")) {
            step("5");
        }
        for (int request = 0; request <= 50_000; request++) {
            try (Label label = Profiler.label("request", "r" + request)) {
                if (request >= 49_999) {
                    step("6");
                }
            }
        }
        Label hiding = Profiler.label("k", "hiding");
        Profiler.stop();

        Profiler.start(SITES + "second.hprof");
        step("7");
        hiding.close();
        try (Label label = Profiler.label("request", "r50000")) {
            step("8");
        }
        kept.close();
        step("9");
        Profiler.stop();
    }

    static void rotating() throws Exception {
        Profiler.start(SITES + "period-@time@.hprof,rotate=1");
        try (Label held = Profiler.label("held", "x"); Label outer = Profiler.label("k", "outer")) {
            try (Label inner = Profiler.label("k", "inner")) {
                await(() -> new File(".").list((folder, name) -> name.endsWith(".hprof")).length >= 4);
                step("1");
            }
            step("2");
        }
        step("3");
    }

    /** From here on, the jar stores this thread's labels without a call of the agent. */
    static void getBusy() {
        for (int turn = 0; turn < 200; turn++) {
            Profiler.label("k", "passing").close();
        }
    }

    static void busySteps(String first, String second) {
        try (Label outer = Profiler.label("k", "outer")) {
            step(first);
            getBusy();
            try (Label inner = Profiler.label("j", "inner")) {
                step(second);
            }
        }
    }

    static void busy() throws Exception {
        Profiler.start(SITES + "first.hprof");
        getBusy();
        busySteps("1", "2");
        Label late = Profiler.label("late", "x");
        Profiler.stop();
        late.close();

        // A second copy of the agent has other cells.
        anotherProfiler().getMethod("start", String.class).invoke(null, SITES + "second.hprof");
        busySteps("3", "4");
        step("5");
        Profiler.stop();
    }

    /** The threads outnumber their carriers, and each comes back to one that another has had. */
    static void busyAndVirtual() throws Exception {
        Profiler.start(SITES + "first.hprof");
        Thread[] threads = new Thread[6];
        for (int number = 0; number < threads.length; number++) {
            String name = "" + number;
            Runnable work = () -> {
                for (int turn = 0; turn < 10; turn++) {
                    getBusy();
                    LockSupport.parkNanos(100_000);
                    try (Label own = Profiler.label("k", name)) {
                        getBusy();
                        LockSupport.parkNanos(100_000);
                        step(name);
                    }
                    step("none");
                }
            };
            threads[number] = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work);
        }
        for (Thread thread : threads) {
            thread.join();
        }
        Profiler.stop();
    }

    /** The API as another web application would have it. */
    static Class<?> anotherProfiler() throws Exception {
        URL jar = Profiler.class.getProtectionDomain().getCodeSource().getLocation();
        return new URLClassLoader(new URL[] {jar}, null).loadClass("hprofrs.Profiler");
    }

    static AutoCloseable label(Class<?> profiler, String key, String value) throws Exception {
        return (AutoCloseable) profiler.getMethod("label", String.class, String.class).invoke(null, key, value);
    }

    static void loaders() throws Exception {
        Profiler.isRunning();
        anotherProfiler().getMethod("start", String.class).invoke(null, SITES + "first.hprof");
        System.gc();
        Class<?> late = anotherProfiler();
        try (Label outer = Profiler.label("k", "ours")) {
            try (AutoCloseable inner = label(late, "k", "theirs")) {
                step("1");
            }
            step("2");
        }
        late.getMethod("stop").invoke(null);

        // This one finds no agent, and so brings a second copy of it.
        anotherProfiler().getMethod("start", String.class).invoke(null, SITES + "second.hprof");
        try (AutoCloseable inner = label(late, "k", "theirs")) {
            step("3");
        }
        Profiler.stop();

        System.out.println("ready");
        await(Profiler::isRunning);
        System.in.read();
        step("4");
        Profiler.stop();
        System.in.read();
    }
}
