import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.Callable;

/** Exits while one thread is in native code, one is interrupted, and, before JDK 20, one is suspended. */
public class Flagged {
    static final Object HELD = new Object();

    /** Returns once the thread has this state, in a method with this in its name. The one that runs is native. */
    static Thread start(String name, String method, Thread.State state, Callable<?> work) throws Exception {
        Runnable run = () -> {
            try {
                work.call();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        };
        Thread thread = new Thread(run, name);
        thread.start();
        while (true) {
            StackTraceElement[] stack = thread.getStackTrace();
            boolean isThere = stack.length > 0 && stack[0].getMethodName().contains(method);
            if (isThere && thread.getState() == state && (state != Thread.State.RUNNABLE || stack[0].isNativeMethod())) {
                return thread;
            }
            Thread.sleep(10);
        }
    }

    static Object enter() {
        synchronized (HELD) {
            return null;
        }
    }

    static Object rest() throws InterruptedException {
        Thread.sleep(Integer.MAX_VALUE);
        return null;
    }

    public static void main(String[] args) throws Exception {
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        start("native", "ccept", Thread.State.RUNNABLE, server::accept);
        start("plain", "sleep", Thread.State.TIMED_WAITING, Flagged::rest);
        Thread suspended = start("suspended", "sleep", Thread.State.TIMED_WAITING, Flagged::rest);
        if (Double.parseDouble(System.getProperty("java.specification.version")) < 20) {
            Thread.class.getMethod("suspend").invoke(suspended);
        }
        synchronized (HELD) {
            start("interrupted", "enter", Thread.State.BLOCKED, Flagged::enter).interrupt();
            System.exit(0);
        }
    }
}
