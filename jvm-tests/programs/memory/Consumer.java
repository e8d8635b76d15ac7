import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.RandomAccessFile;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Takes memory as its arguments say, each KIND:AMOUNT, says "ready", and takes what its input says. */
public class Consumer {
    static final int MIB = 1 << 20;
    static final List<Object> kept = new ArrayList<>();
    static final MethodHandle ALLOCATE = unsafe("allocateMemory", long.class);
    static final MethodHandle FREE = unsafe("freeMemory", long.class);
    static final MethodHandle PUT = unsafe("putByte", long.class, byte.class);

    public static void main(String[] arguments) throws Throwable {
        for (String argument : arguments) take(argument);
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) take(line);
    }

    /** The amount is in MiB, but for threads and classes. */
    static void take(String order) throws Throwable {
        String kind = order.split(":")[0];
        int amount = Integer.parseInt(order.split(":")[1]);
        switch (kind) {
            case "heap":
                for (int i = 0; i < 16 * amount; i++) {
                    byte[] block = new byte[MIB / 16 - 32];
                    Arrays.fill(block, (byte) 1);
                    kept.add(block);
                }
                System.gc();
                break;
            case "direct":
                for (int i = 0; i < amount; i++) kept.add(ByteBuffer.allocateDirect(MIB));
                break;
            case "large": blocks(amount, MIB, 1); break;
            case "untouched": kept.add((long) ALLOCATE.invokeExact((long) amount * MIB)); break;
            // Three quarters of each are freed, and what is left keeps them from merging.
            case "holes": blocks(amount, 60_000, 4); break;
            case "crumbs": blocks(amount, 2000, 4); break;
            case "leak":
                for (int i = 0; i < amount; i++) {
                    blocks(1, 60_000, 1);
                    Thread.sleep(5);
                }
                break;
            case "drop":
                kept.clear();
                System.gc();
                break;
            case "threads": threads(amount); break;
            case "classes": classes(amount); break;
            case "file": file(amount); break;
            case "child": child(amount); break;
            default: throw new IllegalArgumentException(kind);
        }
    }

    static void blocks(int mebibytes, int size, int keepOneIn) throws Throwable {
        long[] blocks = new long[(int) ((long) mebibytes * MIB / size)];
        for (int i = 0; i < blocks.length; i++) {
            blocks[i] = (long) ALLOCATE.invokeExact((long) size);
            for (int at = 0; at < size; at += 2000) PUT.invokeExact(blocks[i] + at, (byte) 1);
        }
        for (int i = 0; i < blocks.length; i++) {
            if (i % keepOneIn != keepOneIn - 1) FREE.invokeExact(blocks[i]);
        }
    }

    static void threads(int count) throws InterruptedException {
        CountDownLatch deep = new CountDownLatch(count);
        for (int i = 0; i < count; i++) {
            Thread thread = new Thread(() -> descend(2000, deep));
            thread.setDaemon(true);
            thread.start();
        }
        deep.await();
    }

    static void descend(int depth, CountDownLatch deep) {
        if (depth > 0) descend(depth - 1, deep);
        deep.countDown();
        while (true) LockSupport.park();
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] code) {
            return defineClass(null, code, 0, code.length);
        }
    }

    static void classes(int count) throws Exception {
        ByteArrayOutputStream code = new ByteArrayOutputStream();
        try (InputStream in = Consumer.class.getResourceAsStream("Consumer.class")) {
            for (int next; (next = in.read()) >= 0; ) code.write(next);
        }
        for (int i = 0; i < count; i++) kept.add(new Loader().define(code.toByteArray()).getDeclaredFields());
    }

    static void file(int mebibytes) throws Exception {
        try (RandomAccessFile file = new RandomAccessFile("mapped", "rw")) {
            kept.add(file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, (long) mebibytes * MIB).load());
        }
    }

    /** By way of a shell, so that it is a grandchild. */
    static void child(int mebibytes) throws Exception {
        String java = new File(System.getProperty("java.home"), "bin/java").getPath();
        String path = System.getProperty("java.class.path");
        Process child = new ProcessBuilder("sh", "-c", "\"$@\"; true", "sh", java, "-cp", path, "Consumer", "large:" + mebibytes).start();
        kept.add(child);
        new BufferedReader(new InputStreamReader(child.getInputStream())).readLine();
    }

    static MethodHandle unsafe(String name, Class<?>... parameters) {
        try {
            Field instance = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
            instance.setAccessible(true);
            return MethodHandles.lookup().unreflect(instance.getType().getMethod(name, parameters)).bindTo(instance.get(null));
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
    }
}
