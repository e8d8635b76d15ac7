import java.io.File;
import java.io.RandomAccessFile;
import java.nio.channels.FileChannel;

/** Maps 40 MiB whose pages are in memory, but not this process's, and goes on as a Consumer. */
public class Sharer {
    public static void main(String[] arguments) throws Throwable {
        File name = File.createTempFile("shared", null, new File("/dev/shm"));
        try (RandomAccessFile file = new RandomAccessFile(name, "rw")) {
            name.delete();
            byte[] block = new byte[Consumer.MIB];
            for (int i = 0; i < 40; i++) file.write(block);
            Consumer.kept.add(file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, file.length()));
        }
        Consumer.main(arguments);
    }
}
