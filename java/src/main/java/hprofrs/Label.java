package hprofrs;

/** A label on a thread, from {@link Profiler#label} until {@link #close}. */
public final class Label implements AutoCloseable {
    static final Label NONE = new Label(null, null, null, 0);

    /** A program that never closes its labels must not fill the heap with them. */
    private static final int LONGEST_CHAIN = 64;
    /** Null before Java 19. */
    private static final Class<?> VIRTUAL_THREAD = virtualThreadClass();
    /** Each thread's innermost open label. An array holds it, so that no idle thread keeps our class loader alive. */
    private static final ThreadLocal<Object[]> INNERMOST = new ThreadLocal<>();

    private final Thread thread;
    private final Object[] innermost;
    private final Handles.Entry entry;
    /** The handle of what the key had before, which may be a label of another class loader's. */
    private long hidden;
    private Label outer;
    private boolean isClosed;
    /** Another thread has closed it, and left the rest to ours. */
    private boolean isAbandoned;

    private Label(Thread thread, Object[] innermost, Handles.Entry entry, long hidden) {
        this.thread = thread;
        this.innermost = innermost;
        this.entry = entry;
        this.hidden = hidden;
    }

    static Label open(String key, String value) {
        Object[] innermost = INNERMOST.get();
        if (innermost == null) {
            innermost = new Object[1];
            INNERMOST.set(innermost);
        }
        Label outer = closeAbandoned(innermost);
        Thread thread = Thread.currentThread();
        // All that may throw for want of memory comes before the thread has the label.
        Label label = new Label(thread, innermost, Handles.find(key, value), 0);
        label.hidden = Agent.swap(label.entry.handle, idIfVirtual(thread));
        if (label.hidden == Agent.NO_HANDLE) {
            label.hidden = setAfresh(label.entry, thread);
            if (label.hidden == Agent.NO_HANDLE) {
                return NONE;
            }
        }
        label.outer = outer;
        Label last = label;
        for (int length = 1; length < LONGEST_CHAIN && last.outer != null; length++) {
            last = last.outer;
        }
        last.outer = null;
        innermost[0] = label;
        return label;
    }

    /**
     * Takes the label off its thread. Labels may be closed in any order, and more than once. If another thread closes
     * one, it stays until its own thread next sets or closes a label.
     */
    @Override
    public void close() {
        if (thread != Thread.currentThread()) {
            if (thread != null) {
                isAbandoned = true;
            }
        } else if (!isClosed) {
            remove();
            closeAbandoned(innermost);
        }
    }

    /** Gives the innermost label that is left. */
    private static Label closeAbandoned(Object[] innermost) {
        for (Label label = (Label) innermost[0]; label != null; ) {
            Label next = label.outer;
            if (label.isAbandoned) {
                label.remove();
            }
            label = next;
        }
        return (Label) innermost[0];
    }

    private void remove() {
        isClosed = true;
        Label hiding = null;
        if (innermost[0] == this) {
            innermost[0] = outer;
        } else {
            hiding = unlink();
        }
        if (hiding != null) {
            hiding.hidden = hidden;
        } else if (Agent.swap(hidden, idIfVirtual(thread)) == Agent.NO_HANDLE) {
            Label same = outer;
            while (same != null && !same.entry.key.equals(entry.key)) {
                same = same.outer;
            }
            setAfresh(same != null ? same.entry : Handles.find(entry.key, null), thread);
        }
        outer = null;
    }

    /** Takes it out of the middle of the chain. Gives the next label further in that has the same key, if any. */
    private Label unlink() {
        Label hiding = null;
        for (Label inner = (Label) innermost[0]; inner != null; inner = inner.outer) {
            if (inner.entry.key.equals(entry.key)) {
                hiding = inner;
            }
            if (inner.outer == this) {
                inner.outer = outer;
                return hiding;
            }
        }
        return null;
    }

    /** For an entry that has no handle yet, or one of an earlier file. */
    private static long setAfresh(Handles.Entry entry, Thread thread) {
        // A file may end between the two calls, but hardly twice.
        for (int tries = 0; tries < 3; tries++) {
            long handle = Agent.handle(entry.key, entry.value);
            long hidden = Agent.swap(handle, idIfVirtual(thread));
            if (hidden != Agent.NO_HANDLE || handle == Agent.NO_HANDLE) {
                entry.handle = handle;
                return hidden;
            }
        }
        return Agent.NO_HANDLE;
    }

    @SuppressWarnings("deprecation")
    private static long idIfVirtual(Thread thread) {
        return thread.getClass() == VIRTUAL_THREAD ? thread.getId() : 0;
    }

    private static Class<?> virtualThreadClass() {
        try {
            return Class.forName("java.lang.VirtualThread", false, null);
        } catch (ClassNotFoundException | SecurityException none) {
            return null;
        }
    }
}
