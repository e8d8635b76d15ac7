import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.net.URI;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * Links, and so verifies, every class of java.base (on JDK 8, of rt.jar), or of the jars in the folder JARS. It writes
 * each one's bytes after their length to the file OUT, and prints each that the verifier refuses, and then two counts.
 */
public class Corpus extends ClassLoader {
    final Map<String, byte[]> classes = new LinkedHashMap<>();

    void add(String file, byte[] bytes) {
        classes.putIfAbsent(file.substring(0, file.length() - ".class".length()).replace('/', '.'), bytes);
    }

    void addJar(File jar) throws Exception {
        try (ZipFile zip = new ZipFile(jar)) {
            for (ZipEntry entry : Collections.list(zip.entries())) {
                if (entry.getName().endsWith(".class")) {
                    byte[] bytes = new byte[(int) entry.getSize()];
                    try (DataInputStream in = new DataInputStream(zip.getInputStream(entry))) {
                        in.readFully(bytes);
                    }
                    add(entry.getName(), bytes);
                }
            }
        }
    }

    void addJavaBase() throws Exception {
        Path root = FileSystems.getFileSystem(URI.create("jrt:/")).getPath("/modules/java.base");
        for (Path file : (Iterable<Path>) Files.walk(root)::iterator) {
            if (file.toString().endsWith(".class")) {
                add(root.relativize(file).toString(), Files.readAllBytes(file));
            }
        }
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        // Asking the parent first would cost an exception for each class.
        byte[] bytes = name.startsWith("java") ? null : classes.get(name);
        return bytes == null ? super.loadClass(name, resolve) : defineClass(name, bytes, 0, bytes.length);
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        byte[] bytes = classes.get(name);
        return bytes == null ? super.findClass(name) : defineClass(name, bytes, 0, bytes.length);
    }

    static void link(Class<?> loaded) {
        loaded.getDeclaredFields();
    }

    static final class Control {
        static int number() {
            return 0x7654;
        }
    }

    /** Makes that method return its number as an object. */
    static boolean refusesABrokenClass() throws Exception {
        byte[] bytes = Files.readAllBytes(Paths.get(Corpus.class.getResource("Corpus$Control.class").toURI()));
        bytes[new String(bytes, "ISO-8859-1").indexOf("\u0076\u0054\u00ac") + 2] = (byte) 0xb0;
        try {
            link(new Corpus().defineClass(null, bytes, 0, bytes.length));
            return false;
        } catch (VerifyError expected) {
            return true;
        }
    }

    public static void main(String[] args) throws Exception {
        if (!refusesABrokenClass()) {
            throw new AssertionError("linking does not verify");
        }
        Corpus corpus = new Corpus();
        File oldRuntime = new File(System.getProperty("java.home"), "lib/rt.jar");
        if (args.length > 1) {
            for (File jar : new File(args[1]).listFiles((folder, name) -> name.endsWith(".jar"))) {
                corpus.addJar(jar);
            }
        } else if (oldRuntime.exists()) {
            corpus.addJar(oldRuntime);
        } else {
            corpus.addJavaBase();
        }
        try (DataOutputStream out = new DataOutputStream(new BufferedOutputStream(new FileOutputStream(args[0])))) {
            for (byte[] bytes : corpus.classes.values()) {
                out.writeInt(bytes.length);
                out.write(bytes);
            }
        }
        int linked = 0;
        for (String name : corpus.classes.keySet()) {
            try {
                link(Class.forName(name, false, args.length > 1 ? corpus : null));
                linked++;
            } catch (UnsupportedClassVersionError forLaterJdks) {
                continue;
            } catch (VerifyError | ClassFormatError broken) {
                System.out.println(name + ": " + broken);
            } catch (LinkageError | ClassNotFoundException needsAnotherJar) {
                continue;
            }
        }
        System.out.println("found=" + corpus.classes.size() + "\nlinked=" + linked);
    }
}
