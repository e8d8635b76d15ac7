package hprofrs;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.FileChannel;
import java.util.function.Supplier;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CommonPathCapabilities;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** A folder in HDFS, S3 or any other of Hadoop's file systems, to which each JVM writes by itself. */
final class SparkHadoopStore implements SparkStore {
    private final Path dir;
    private final Supplier<Configuration> configuration;
    private FileSystem system;

    SparkHadoopStore(Path dir, Supplier<Configuration> configuration) {
        this.dir = dir;
        this.configuration = configuration;
    }

    @Override
    public void put(String application, String name, FileChannel source, long from, long to) throws IOException {
        try {
            write(application, name, source, from, to);
        } catch (IOException | RuntimeException failure) {
            // `FileSystem.closeAll` closes even an instance of our own, so the next try gets a new one.
            try {
                close();
            } catch (IOException | RuntimeException another) {
                failure.addSuppressed(another);
            }
            throw failure;
        }
    }

    private void write(String application, String name, FileChannel source, long from, long to) throws IOException {
        if (system == null) {
            Configuration own = new Configuration(configuration.get());
            // Hadoop's shutdown hook would wait for a store that hangs.
            own.setBoolean("fs.automatic.close", false);
            // Not the cached one, which the program may close.
            system = FileSystem.newInstance(dir.toUri(), own);
        }
        Path file = new Path(new Path(dir, application), name);
        if (!system.hasPathCapability(file, CommonPathCapabilities.FS_APPEND)) {
            // An object store, which shows the old object until the new one is whole.
            copy(source, 0, to, system.create(file, true));
        } else if (from == 0 || !append(file, source, from, to)) {
            Path partial = new Path(file.getParent(), SparkStore.partial(name));
            copy(source, 0, to, system.create(partial, true));
            // A reader that comes between these two takes the partial file, which is whole by now.
            system.delete(file, false);
            if (!system.rename(partial, file)) {
                throw new IOException("cannot rename " + partial);
            }
        }
    }

    /** HDFS refuses it where it has fewer nodes than replicas. */
    private boolean append(Path file, FileChannel source, long from, long to) {
        try {
            copy(source, from, to, system.append(file));
            return true;
        } catch (IOException | UnsupportedOperationException refused) {
            return false;
        }
    }

    private static void copy(FileChannel source, long from, long to, OutputStream target) throws IOException {
        try (OutputStream out = target) {
            for (long at = from; at < to; at += CHUNK_BYTES) {
                out.write(SparkStore.read(source, at, to));
            }
        }
    }

    @Override
    public void close() throws IOException {
        FileSystem open = system;
        system = null;
        if (open != null) {
            open.close();
        }
    }
}
