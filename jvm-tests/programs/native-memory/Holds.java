import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.invoke.MethodHandle;
import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.zip.Deflater;

/** Runs the methods that each line of its input names, and echoes the line. Each site allocates 100 MB of native memory. */
public class Holds {
    static final int BYTES = 100_000_000;
    static final int BLOCK = 50_000;
    static final List<Object> KEPT = new ArrayList<>();
    static final long[] ADDRESSES = new long[BYTES / BLOCK];

    static native void mallocs();

    static native void news();

    static native void mappings();

    static native void onNativeThread();

    static native void loadPlugin();

    /** Of the addresses that it has for malloc and free, how many are not in the allocator's library. */
    static native int redirected();

    static Object unsafe(String name, long argument) throws Exception {
        Class<?> type = Class.forName("sun.misc.Unsafe");
        java.lang.reflect.Field instance = type.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        return type.getMethod(name, long.class).invoke(instance.get(null), argument);
    }

    static void load() {
        System.load(new java.io.File("libholds.so").getAbsolutePath());
    }

    static void printRedirected() {
        System.out.println("redirected=" + redirected());
    }

    static void allocateUnsafely() throws Exception {
        for (int i = 0; i < ADDRESSES.length; i++) {
            ADDRESSES[i] = (Long) unsafe("allocateMemory", BLOCK);
        }
    }

    static void freeUnsafely() throws Exception {
        for (long address : ADDRESSES) {
            unsafe("freeMemory", address);
        }
    }

    static void directBuffers() {
        for (int i = 0; i < 100; i++) {
            KEPT.add(ByteBuffer.allocateDirect(BYTES / 100));
        }
    }

    /** At this level zlib takes four buffers of 64 KiB, and 6 KB of state. */
    static void deflaters() {
        for (int i = 0; i < BYTES / 268_000; i++) {
            KEPT.add(new Deflater());
        }
    }

    static void closedDeflaters() {
        for (int i = 0; i < BYTES / 268_000; i++) {
            new Deflater().end();
        }
    }

    static Class<?> foreign(String name) throws Exception {
        return Class.forName("java.lang.foreign." + name);
    }

    static void arena() throws Exception {
        Object arena = foreign("Arena").getMethod("global").invoke(null);
        Method allocate = foreign("Arena").getMethod("allocate", long.class, long.class);
        for (int i = 0; i < 100; i++) {
            allocate.invoke(arena, BYTES / 100, 8);
        }
    }

    static void downcalls() throws Throwable {
        Object linker = foreign("Linker").getMethod("nativeLinker").invoke(null);
        Object lookup = foreign("Linker").getMethod("defaultLookup").invoke(linker);
        Optional<?> found = (Optional<?>) foreign("SymbolLookup").getMethod("find", String.class).invoke(lookup, "malloc");
        Object word = foreign("ValueLayout").getField("JAVA_LONG").get(null);
        Object words = Array.newInstance(foreign("MemoryLayout"), 1);
        Array.set(words, 0, word);
        Object type = foreign("FunctionDescriptor")
                .getMethod("of", foreign("MemoryLayout"), words.getClass()).invoke(null, word, words);
        Object options = Array.newInstance(foreign("Linker$Option"), 0);
        MethodHandle malloc = (MethodHandle) foreign("Linker")
                .getMethod("downcallHandle", foreign("MemorySegment"), foreign("FunctionDescriptor"), options.getClass())
                .invoke(linker, found.get(), type, options);
        for (int i = 0; i < BYTES / BLOCK; i++) {
            long unused = (long) malloc.invokeExact((long) BLOCK);
        }
    }

    static void onVirtualThread() throws Exception {
        Runnable work = () -> mallocs();
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work)).join();
    }

    /** It frees 20 GB at once, and keeps 100 MB from another line. */
    static native void flood();

    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null; ) {
            for (String name : line.split(" ")) {
                Holds.class.getDeclaredMethod(name).invoke(null);
            }
            System.out.println("done " + line + ".");
        }
    }
}
