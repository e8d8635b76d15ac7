package hprofrs;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.IntBuffer;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Changes the current thread's labels: by a store to the agent's cell for it where that is allowed, and else by a native
 * call. The cell is {@code ThreadLabels} in {@code agent/src/labels/cells.rs}, and is never freed.
 *
 * <p>A thread's state is an array of the JDK's objects, so that no idle thread keeps our class loader alive.
 */
final class Cell {
    /** In the state: the innermost open label, a view of a cell or null, and the native calls since the last store. */
    static final int INNERMOST = 0;
    private static final int VIEW = 1;
    private static final int CALLS = 2;

    /** In the cell, which begins with a value for each key. */
    private static final int KEYS = 32;
    private static final int VIRTUAL_THREAD_LOW = KEYS;
    private static final int VIRTUAL_THREAD_HIGH = KEYS + 1;
    private static final int GENERATION = KEYS + 2;

    /** A view costs as much as many calls, and a virtual thread's serves only until it moves to another carrier. */
    private static final int CALLS_BEFORE_A_VIEW = 64;
    /** Null before Java 19. */
    private static final Class<?> VIRTUAL_THREAD = virtualThreadClass();
    private static final ThreadLocal<Object[]> STATE = new ThreadLocal<>();

    private Cell() {}

    /** The current thread's. Unlike {@link #swap}, it may allocate. */
    static Object[] state() {
        Object[] state = STATE.get();
        if (state == null) {
            state = new Object[] {null, null, new AtomicInteger()};
            STATE.set(state);
        }
        AtomicInteger calls = (AtomicInteger) state[CALLS];
        if (calls.get() >= CALLS_BEFORE_A_VIEW) {
            calls.lazySet(0);
            ByteBuffer cell = Agent.cell();
            // Unlike a buffer of bytes, one of ints stores each whole on every JDK, as the signal handler needs.
            state[VIEW] = cell == null ? null : cell.order(ByteOrder.nativeOrder()).asIntBuffer();
        }
        return state;
    }

    /** As {@link Agent#swap}, for the current thread. */
    @SuppressWarnings("deprecation")
    static long swap(Object[] state, Thread thread, long handle) {
        if (handle <= 0) {
            return Agent.NO_HANDLE;
        }
        long virtualThread = thread.getClass() == VIRTUAL_THREAD ? thread.getId() : 0;
        AtomicInteger calls = (AtomicInteger) state[CALLS];
        IntBuffer cell = (IntBuffer) state[VIEW];
        if (cell == null || !isOpen(cell, handle, virtualThread)) {
            calls.lazySet(calls.get() + 1);
            return Agent.swap(handle, virtualThread);
        }
        int key = (int) handle & KEYS - 1;
        int previous = cell.get(key) | key;
        cell.put(key, (int) handle);
        // A release, which keeps the JIT from putting the store off, or dropping it for the one that closes the label.
        calls.lazySet(0);
        return handle & -1L << 32 | previous & 0xFFFFFFFFL;
    }

    /** A cell has a virtual thread's id only while its carrier has that thread, which nothing here can unmount. */
    private static boolean isOpen(IntBuffer cell, long handle, long virtualThread) {
        return cell.get(GENERATION) == (int) (handle >> 32)
                && cell.get(VIRTUAL_THREAD_LOW) == (int) virtualThread
                && cell.get(VIRTUAL_THREAD_HIGH) == (int) (virtualThread >> 32);
    }

    private static Class<?> virtualThreadClass() {
        try {
            return Class.forName("java.lang.VirtualThread", false, null);
        } catch (ClassNotFoundException | SecurityException none) {
            return null;
        }
    }
}
