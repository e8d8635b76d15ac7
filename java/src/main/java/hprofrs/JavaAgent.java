package hprofrs;

import java.util.Arrays;

/** What the JVM calls for {@code -javaagent:hprofrs.jar=OPTIONS}, and for a jar that is loaded into it later. */
public final class JavaAgent {
    private JavaAgent() {}

    /**
     * Starts a profile before {@code main}. A refusal ends the process, unless {@code onerror=warn}.
     *
     * @param options the agent's, or null
     */
    public static void premain(String options) {
        try {
            Agent.require();
        } catch (IllegalStateException refusal) {
            // Thrown from here, it would abort the JVM.
            boolean goesOn = options != null && Arrays.asList(options.split(",")).contains("onerror=warn");
            System.err.println("hprofrs: " + (goesOn ? "the program runs unprofiled: " : "") + refusal.getMessage());
            if (!goesOn) {
                System.exit(1);
            }
            return;
        }
        Agent.startBeforeMain(options);
    }

    /**
     * Starts a profile in a running JVM, as {@link Profiler#start} does.
     *
     * @param options the agent's, or null
     */
    public static void agentmain(String options) {
        Profiler.start(options);
    }
}
