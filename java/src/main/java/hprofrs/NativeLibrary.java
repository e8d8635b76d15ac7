package hprofrs;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.Set;

/**
 * Loads the agent that the jar carries, from a copy in the first folder that allows it.
 *
 * <p>Each load has a file of its own, since a JVM gives one file to only one class loader.
 */
final class NativeLibrary {
    private static final String FOLDER_PROPERTY = "hprofrs.tmpdir";
    private static final String PREFIX = "hprofrs-agent-";
    private static final boolean IS_WINDOWS = File.separatorChar == '\\';
    /** An older copy is either loaded, and then Windows refuses to delete it, or left by a JVM that has ended. */
    private static final long LOADING_MILLIS = 60_000;

    private NativeLibrary() {}

    static void load() {
        String resource = platform() + "/" + System.mapLibraryName("hprofrs");
        if (NativeLibrary.class.getResource(resource) == null) {
            throw new IllegalStateException("this hprofrs.jar has no agent for " + platform());
        }
        List<String> failures = new ArrayList<>();
        for (String folder : folders()) {
            try {
                loadIn(Paths.get(folder).toAbsolutePath(), resource);
                return;
            } catch (IOException | InvalidPathException | SecurityException | UnsatisfiedLinkError failure) {
                failures.add(folder + ": " + failure);
            } catch (RuntimeException refusal) {
                // As under `--illegal-native-access=deny`, where no other folder would do.
                throw new IllegalStateException("the JVM does not let the agent load: " + refusal, refusal);
            }
        }
        throw new IllegalStateException("found no place to load the agent from (" + String.join("; ", failures)
                + "); give -D" + FOLDER_PROPERTY + " a writable folder that is not mounted noexec");
    }

    private static String platform() {
        String system = IS_WINDOWS ? "windows" : System.getProperty("os.name").toLowerCase(Locale.ROOT);
        return system + "-" + System.getProperty("os.arch").replace("amd64", "x86_64");
    }

    private static Set<String> folders() {
        Set<String> folders = new LinkedHashSet<>();
        folders.add(System.getProperty(FOLDER_PROPERTY));
        folders.add(System.getProperty("java.io.tmpdir"));
        if (!IS_WINDOWS) {
            folders.add("/var/tmp");
            folders.add("/dev/shm");
        }
        folders.add(System.getProperty("user.dir"));
        folders.add(System.getProperty("user.home"));
        folders.remove(null);
        return folders;
    }

    @SuppressWarnings("restricted")
    private static void loadIn(Path folder, String resource) throws IOException {
        if (IS_WINDOWS) {
            deleteLeftovers(folder);
        }
        // `createTempFile` would set up the JDK's security providers, which is slow, and for the program to do.
        Path copy = folder.resolve(PREFIX + (new Random().nextLong() >>> 1) + (IS_WINDOWS ? ".dll" : ".so"));
        if (IS_WINDOWS) {
            Files.createFile(copy);
        } else {
            Files.createFile(copy, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
        }
        try {
            try (InputStream in = NativeLibrary.class.getResourceAsStream(resource);
                    OutputStream out = Files.newOutputStream(copy)) {
                byte[] buffer = new byte[1 << 16];
                for (int length; (length = in.read(buffer)) > 0; ) {
                    out.write(buffer, 0, length);
                }
            }
            System.load(copy.toString());
        } finally {
            copy.toFile().delete();
        }
    }

    private static void deleteLeftovers(Path folder) throws IOException {
        try (DirectoryStream<Path> copies = Files.newDirectoryStream(folder, PREFIX + "*.dll")) {
            for (Path copy : copies) {
                if (copy.toFile().lastModified() < System.currentTimeMillis() - LOADING_MILLIS) {
                    copy.toFile().delete();
                }
            }
        }
    }
}
