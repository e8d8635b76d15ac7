package hprofrs;

/**
 * Starts and stops profiles of this JVM, and labels the work of its threads.
 *
 * <pre>{@code
 * Profiler.start("cpu=samples,heap=sites,file=orders.hprof");
 * try (Label label = Profiler.label("tenant", id)) {
 *     serve(request);
 * }
 * Profiler.stop();
 * }</pre>
 *
 * <p>A JVM has one profile at a time. These methods act on that one, whoever started it: this class in any class loader,
 * {@code -javaagent}, {@code -agentpath} or {@code hprofrs attach}.
 */
public final class Profiler {
    private Profiler() {}

    /**
     * Starts a profile. It runs until {@link #stop}, the end of its {@code duration=}, or the JVM's exit.
     *
     * @param options the agent's, as {@code name=value,name=value}; empty or null for the defaults
     * @throws IllegalArgumentException for a bad option
     * @throws IllegalStateException if a profile runs already, the file cannot be written, or the agent cannot work here
     */
    public static void start(String options) {
        Agent.require();
        String refusal = Agent.start(options);
        if (refusal != null) {
            String reason = refusal.substring(1);
            throw refusal.startsWith("O") ? new IllegalArgumentException(reason) : new IllegalStateException(reason);
        }
    }

    /**
     * Ends the profile, and returns once its file is finished. It does nothing if none runs.
     *
     * @throws IllegalStateException if the file is not finished after a minute, or ten with a heap dump
     */
    public static void stop() {
        if (Agent.running && !Agent.stop()) {
            throw new IllegalStateException("the profile was not finished in time; it ends as soon as it can");
        }
    }

    /**
     * Tells whether a profile runs.
     *
     * @return true also during its {@code delay=}
     */
    public static boolean isRunning() {
        return Agent.running;
    }

    /**
     * Labels all that is recorded of the current thread, until the result is closed. Labels nest: an inner one adds to
     * the outer ones, and hides one with the same key. Other threads do not inherit them.
     *
     * <p>While no profile runs it does nothing, so a label that is set then is in no profile. It never refuses its
     * arguments.
     *
     * @param key as {@code tenant}; with null, nothing is labelled
     * @param value any text; with null, the thread has no value for the key meanwhile
     * @return the label, to be closed on the same thread
     */
    public static Label label(String key, String value) {
        return Agent.running && key != null ? Label.open(key, value) : Label.NONE;
    }
}
