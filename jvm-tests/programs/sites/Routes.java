import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.security.AccessController;
import java.security.PrivilegedAction;

/** Allocates an Item through each kind of frame, often enough for both compilers to take over. */
public class Routes {
    static volatile Object sink;

    static class Item {}

    static class Initialized {
        static final Object ITEM = make();
    }

    public static Object make() {
        return sink = new Item();
    }

    static synchronized void recur(int depth) {
        if (depth == 0) {
            make();
        } else if (depth % 2 == 0) {
            recur(depth - 1);
        } else {
            recur(depth - 1);
        }
    }

    @SuppressWarnings("removal")
    static void round(int number, Method reflected, MethodHandle handle) throws Throwable {
        AccessController.doPrivileged((PrivilegedAction<Object>) Routes::make);
        reflected.invoke(null);
        sink = (Object) handle.invokeExact();
        recur(number % 50);
        if (number == 5500) {
            // Compiled code has left this branch out, and must give way to the interpreter.
            sink = Initialized.ITEM;
        }
    }

    public static void main(String[] args) throws Throwable {
        MethodHandle handle = MethodHandles.lookup().findStatic(Routes.class, "make", MethodType.methodType(Object.class));
        Method reflected = Routes.class.getMethod("make");
        for (int number = 0; number < 6000; number++) {
            round(number, reflected, handle);
        }
    }
}
