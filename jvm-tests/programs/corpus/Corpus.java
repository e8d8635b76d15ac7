import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.net.URI;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;

/**
 * Links, and so verifies, every class of java.base (on JDK 8, of rt.jar), or of the jars in the folder JARS. It writes
 * each one's bytes after their length to the file OUT, and prints each that the verifier refuses, and then two counts.
 */
public class Corpus {
    static int found;
    static int linked;

    static Path root(Path jar) throws Exception {
        return FileSystems.newFileSystem(jar, (ClassLoader) null).getPath("/");
    }

    static void link(Path root, ClassLoader loader, DataOutputStream out) throws Exception {
        for (Path file : (Iterable<Path>) Files.walk(root)::iterator) {
            String name = root.relativize(file).toString();
            if (!name.endsWith(".class")) {
                continue;
            }
            byte[] bytes = Files.readAllBytes(file);
            out.writeInt(bytes.length);
            out.write(bytes);
            found++;
            try {
                Class.forName(name.substring(0, name.length() - 6).replace('/', '.'), false, loader).getConstructors();
                linked++;
            } catch (UnsupportedClassVersionError forLaterJdks) {
                continue;
            } catch (VerifyError | ClassFormatError broken) {
                System.out.println(name + ": " + broken);
            } catch (LinkageError | ClassNotFoundException | SecurityException needsAnotherJar) {
                continue;
            }
        }
    }

    public static void main(String[] args) throws Exception {
        try (DataOutputStream out = new DataOutputStream(new BufferedOutputStream(new FileOutputStream(args[0])))) {
            Path oldRuntime = Paths.get(System.getProperty("java.home"), "lib", "rt.jar");
            if (args.length > 1) {
                List<URL> urls = new ArrayList<>();
                for (File jar : new File(args[1]).listFiles((folder, name) -> name.endsWith(".jar"))) {
                    urls.add(jar.toURI().toURL());
                }
                ClassLoader loader = new URLClassLoader(urls.toArray(new URL[0]));
                for (URL jar : urls) {
                    link(root(Paths.get(jar.toURI())), loader, out);
                }
            } else if (Files.exists(oldRuntime)) {
                link(root(oldRuntime), null, out);
            } else {
                FileSystem modules = FileSystems.getFileSystem(URI.create("jrt:/"));
                link(modules.getPath("/modules/java.base"), null, out);
            }
        }
        System.out.println("found=" + found + "\nlinked=" + linked);
        // Some of these classes start threads.
        System.exit(0);
    }
}
