import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;

/**
 * Runs a plug-in in a class loader that refuses all but two classes, once and then again in a new loader for each
 * byte of its input if there is an argument. It also tries to define a class from the future.
 */
public class Isolated {
    public static final class Plugin implements Runnable {
        Object kept;

        @Override
        public void run() {
            kept = new int[3];
        }
    }

    static final class Strict extends ClassLoader {
        @Override
        public Class<?> loadClass(String name) throws ClassNotFoundException {
            if (name.equals("java.lang.Object") || name.equals("java.lang.Runnable")) {
                return Class.forName(name);
            }
            System.out.println("refused " + name);
            throw new ClassNotFoundException(name);
        }

        Class<?> define(int version) throws IOException {
            try (InputStream in = Isolated.class.getResourceAsStream("Isolated$Plugin.class")) {
                byte[] bytes = new byte[in.available()];
                new DataInputStream(in).readFully(bytes);
                bytes[7] = (byte) version;
                return defineClass(null, bytes, 0, bytes.length);
            }
        }
    }

    static Runnable plugin() throws Exception {
        return (Runnable) new Strict().define(52).getConstructor().newInstance();
    }

    public static void main(String[] args) throws Exception {
        Runnable first = plugin();
        first.run();
        try {
            new Strict().define(120);
        } catch (UnsupportedClassVersionError expected) {
            System.out.println("too new");
        }
        while (args.length > 0 && System.in.read() >= 0) {
            first.run();
            plugin().run();
            System.out.println("ran");
        }
    }
}
