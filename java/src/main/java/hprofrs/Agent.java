package hprofrs;

import java.nio.ByteBuffer;

/**
 * The agent's native methods. Their other side is {@code agent/src/java_api.rs}.
 *
 * <p>Each class loader may have its own copy of this class, and the process several copies of the library. The library
 * that begins a profile binds every copy of the class to itself, and sets the two fields.
 */
final class Agent {
    /** For a handle that is void, and for a label that cannot have one. */
    static final long NO_HANDLE = -1;

    /** Whether a profile runs. If so, the native methods are bound. */
    static volatile boolean running;
    /** The mark of the library to which they are bound, or 0. */
    private static volatile long library;

    static {
        try {
            long answer = connect();
            library = answer & ~1;
            running = (answer & 1) != 0;
        } catch (UnsatisfiedLinkError noAgentYet) {
            // It finds this class when it comes.
        }
    }

    private Agent() {}

    /** Binds the native methods, to the jar's own library if no other has them. */
    static synchronized void require() {
        if (library == 0) {
            NativeLibrary.load();
            // An attach may have come meanwhile.
            if (library == 0) {
                library = connect() & ~1;
            }
        }
    }

    /** Binds the other methods. Gives the library's mark, with the lowest bit set if a profile runs. */
    private static native long connect();

    /** Gives null, or the reason for a refusal after a letter for its kind, which is O for a bad option. */
    static native String start(String options);

    /** Fails as {@code -agentpath} does. */
    static native void startBeforeMain(String options);

    /** False if the profile was not finished in time. */
    static native boolean stop();

    /** Stands for a key with this value, or with none for null, until the profile's file ends. */
    static native long handle(String key, String value);

    /** Gives the current thread's key that value, and returns the one it had. A platform thread has the id 0. */
    static native long swap(long handle, long virtualThread);

    /** The {@link Cell} of the current thread or its carrier, open until the file ends. Null if each change must be told. */
    static native ByteBuffer cell();

    /** Gives a key of another platform thread this value, or none for null. False if the agent does not know the thread. */
    static native boolean label(Thread thread, String key, String value);

    /** Adds the Spark plugin's notes to the profile, one to a line. False if none runs, or its writer is behind. */
    static native boolean note(String lines);
}
