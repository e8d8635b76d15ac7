package hprofrs;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.regex.Pattern;

/** A part of a profile, on its way to a folder on the driver. */
final class SparkChunk {
    private static final Pattern FILE_NAME = Pattern.compile("\\w[\\w.-]*\\.hprof");

    private final String name;
    private final long offset;
    private final byte[] bytes;
    /** It is part of a new version of the file, and not of an addition. */
    private final boolean replaces;
    private final boolean isLast;

    interface Receiver {
        void take(String application, SparkChunk chunk) throws Exception;
    }

    private SparkChunk(String name, long offset, byte[] bytes, boolean replaces, boolean isLast) {
        if (!FILE_NAME.matcher(name).matches()) {
            throw new IllegalArgumentException("no profile is named " + name);
        }
        this.name = name;
        this.offset = offset;
        this.bytes = bytes;
        this.replaces = replaces;
        this.isLast = isLast;
    }

    static SparkStore storeOf(Receiver receiver) {
        return (application, name, source, from, to) -> {
            for (long at = from; at < to; at += SparkStore.CHUNK_BYTES) {
                byte[] bytes = SparkStore.read(source, at, to);
                receiver.take(application, new SparkChunk(name, at, bytes, from == 0, at + bytes.length == to));
            }
        };
    }

    /** Spark reads a message with a class loader that may lack this jar, so it has only the JDK's classes. */
    Object[] toMessage() {
        return new Object[] {name, offset, bytes, replaces, isLast};
    }

    static SparkChunk ofMessage(Object[] parts) {
        return new SparkChunk((String) parts[0], (Long) parts[1], (byte[]) parts[2], (Boolean) parts[3], (Boolean) parts[4]);
    }

    void writeTo(Path folder) throws IOException {
        Path file = folder.resolve(replaces ? SparkStore.partial(name) : name);
        if (offset == 0) {
            Files.createDirectories(folder);
            Files.deleteIfExists(file);
        }
        StandardOpenOption mode = offset == 0 ? StandardOpenOption.CREATE_NEW : StandardOpenOption.WRITE;
        try (FileChannel out = FileChannel.open(file, mode, StandardOpenOption.APPEND)) {
            if (out.size() != offset) {
                throw new IOException(file + " has been changed by somebody else");
            }
            for (ByteBuffer rest = ByteBuffer.wrap(bytes); rest.hasRemaining(); ) {
                out.write(rest);
            }
        }
        if (replaces && isLast) {
            Files.move(file, folder.resolve(name), StandardCopyOption.ATOMIC_MOVE);
        }
    }
}
