package hprofrs;

/** A label on a thread, from {@link Profiler#label} until {@link #close}. */
public final class Label implements AutoCloseable {
    static final Label NONE = new Label(null, null, null, 0);

    /** A program that never closes its labels must not fill the heap with them. */
    private static final int LONGEST_CHAIN = 64;

    private final Thread thread;
    private final Object[] state;
    private final Handles.Entry entry;
    /** The handle of what the key had before, which may be a label of another class loader's. */
    private long hidden;
    private Label outer;
    private boolean isClosed;
    /** Another thread has closed it, and left the rest to ours. */
    private boolean isAbandoned;

    private Label(Thread thread, Object[] state, Handles.Entry entry, long hidden) {
        this.thread = thread;
        this.state = state;
        this.entry = entry;
        this.hidden = hidden;
    }

    static Label open(String key, String value) {
        Object[] state = Cell.state();
        Label outer = closeAbandoned(state);
        Thread thread = Thread.currentThread();
        // All that may throw for want of memory comes before the thread has the label.
        Label label = new Label(thread, state, Handles.find(key, value), 0);
        label.hidden = Cell.swap(state, thread, label.entry.handle);
        if (label.hidden == Agent.NO_HANDLE) {
            label.hidden = label.setAfresh(label.entry);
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
        state[Cell.INNERMOST] = label;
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
            closeAbandoned(state);
        }
    }

    /** Gives the innermost label that is left. */
    private static Label closeAbandoned(Object[] state) {
        for (Label label = (Label) state[Cell.INNERMOST]; label != null; ) {
            Label next = label.outer;
            if (label.isAbandoned) {
                label.remove();
            }
            label = next;
        }
        return (Label) state[Cell.INNERMOST];
    }

    private void remove() {
        isClosed = true;
        Label hiding = null;
        if (state[Cell.INNERMOST] == this) {
            state[Cell.INNERMOST] = outer;
        } else {
            hiding = unlink();
        }
        if (hiding != null) {
            hiding.hidden = hidden;
        } else if (Cell.swap(state, thread, hidden) == Agent.NO_HANDLE) {
            Label same = outer;
            while (same != null && !same.entry.key.equals(entry.key)) {
                same = same.outer;
            }
            setAfresh(same != null ? same.entry : Handles.find(entry.key, null));
        }
        outer = null;
    }

    /** Takes it out of the middle of the chain. Gives the next label further in that has the same key, if any. */
    private Label unlink() {
        Label hiding = null;
        for (Label inner = (Label) state[Cell.INNERMOST]; inner != null; inner = inner.outer) {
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
    private long setAfresh(Handles.Entry entry) {
        // A file may end between the two calls, but hardly twice.
        for (int tries = 0; tries < 3; tries++) {
            long handle = Agent.handle(entry.key, entry.value);
            long hidden = Cell.swap(state, thread, handle);
            if (hidden != Agent.NO_HANDLE || handle == Agent.NO_HANDLE) {
                entry.handle = handle;
                return hidden;
            }
        }
        return Agent.NO_HANDLE;
    }
}
