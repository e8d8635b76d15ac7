import java.util.Random;
import java.util.zip.Deflater;

/** Works in the C code of LIBRARY and of zlib for about MILLIS in each way, or else in each PLUGIN. */
public class Natives {
    static native void chain(int millis);

    static native void callBack(int millis);

    static native void inHandler(int millis);

    static native void readClock(int millis);

    static native void throughPlt(int millis);

    static native void plugin(String file, int millis);

    static void calledBack(int millis) {
        chain(millis);
    }

    static void compress(int millis) {
        byte[] input = new byte[1 << 18], output = new byte[1 << 19];
        Random random = new Random(1);
        for (int i = 0; i < input.length; i++) {
            input[i] = (byte) random.nextInt(8);
        }
        Deflater deflater = new Deflater();
        for (int round = 0; round < millis / 20; round++) {
            deflater.reset();
            deflater.setInput(input);
            deflater.finish();
            deflater.deflate(output);
        }
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        int millis = Integer.parseInt(args[1]);
        for (int i = 2; i < args.length; i++) {
            plugin(args[i], millis);
        }
        if (args.length == 2) {
            new Deflater().end();
            // The agent notices a library within a tenth of a second, unless the machine is crowded.
            Thread.sleep(500);
            compress(millis);
            chain(millis);
            callBack(millis);
            inHandler(millis);
            readClock(millis);
            throughPlt(2 * millis);
        }
    }
}
