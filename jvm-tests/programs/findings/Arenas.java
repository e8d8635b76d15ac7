import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Eight threads each take 47 MiB from malloc in small blocks, and free all but one in 200. Then it prints "ill". */
public class Arenas {
    static void fragment() throws ReflectiveOperationException {
        Class<?> unsafe = Class.forName("sun.misc.Unsafe");
        Field field = unsafe.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Method allocate = unsafe.getMethod("allocateMemory", long.class);
        Method fill = unsafe.getMethod("setMemory", long.class, long.class, byte.class);
        Method free = unsafe.getMethod("freeMemory", long.class);
        Object[] blocks = new Object[3001];
        for (int i = 0; i < blocks.length; i++) {
            blocks[i] = allocate.invoke(field.get(null), 16384L);
            fill.invoke(field.get(null), blocks[i], 16384L, (byte) 1);
        }
        for (int i = 0; i < blocks.length; i++) {
            if (i % 200 != 0) free.invoke(field.get(null), blocks[i]);
        }
    }

    public static void main(String[] args) throws Exception {
        CountDownLatch done = new CountDownLatch(8);
        for (int i = 0; i < 8; i++) {
            Thread thread = new Thread(() -> {
                try {
                    fragment();
                } catch (ReflectiveOperationException error) {
                    throw new AssertionError(error);
                }
                done.countDown();
                while (true) LockSupport.park();
            });
            thread.setDaemon(true);
            thread.start();
        }
        done.await();
        System.out.println("ill");
        System.in.read();
    }
}
