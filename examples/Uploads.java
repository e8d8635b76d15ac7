import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.zip.Deflater;

/** Compresses made-up uploads until it is killed. Its heap stays small, and it leaks native memory. */
public class Uploads {
    static final List<Upload> DONE = new ArrayList<>();

    static class Upload {
        /** Holds a quarter of a MiB outside the heap until `end` is called, which nobody does. */
        final Deflater deflater = new Deflater();

        void compress(byte[] data, byte[] buffer) {
            deflater.setInput(data);
            deflater.finish();
            while (!deflater.finished()) {
                deflater.deflate(buffer);
            }
        }
    }

    public static void main(String[] args) throws InterruptedException {
        byte[] data = new byte[70_000];
        byte[] buffer = new byte[4096];
        new Random(1).nextBytes(data);
        // The bound protects a machine on which nothing kills it: about 1 GiB.
        for (int i = 0; i < 4000; i++) {
            Upload upload = new Upload();
            upload.compress(data, buffer);
            DONE.add(upload);
            Thread.sleep(3);
        }
    }
}
