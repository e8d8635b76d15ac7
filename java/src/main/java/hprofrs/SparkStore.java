package hprofrs;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/** Where profiles go. Any call may fail, or never return. */
interface SparkStore {
    /** What is held in memory at once. Spark's messages may be as small as 1 MB. */
    int CHUNK_BYTES = 512 << 10;

    /**
     * Makes a file hold the first {@code to} bytes of the source. It has {@code from} of them already; with 0, whatever it
     * holds stays readable until it is replaced.
     */
    void put(String application, String name, FileChannel source, long from, long to) throws Exception;

    default void close() throws IOException {}

    /** The bytes from {@code from}, up to {@code to} or as many as a chunk has. */
    static byte[] read(FileChannel source, long from, long to) throws IOException {
        ByteBuffer buffer = ByteBuffer.allocate((int) Math.min(to - from, CHUNK_BYTES));
        while (buffer.hasRemaining()) {
            if (source.read(buffer, from + buffer.position()) < 0) {
                throw new EOFException("the profile became shorter while it was read");
            }
        }
        return buffer.array();
    }

    /** The name under which a replacement is written. */
    static String partial(String name) {
        return "." + name + ".part";
    }
}
