/** As Pause, but it spins DEPTH frames deep in the C code of LIBRARY, for SECONDS. */
public class NativePause {
    static native double spin(int depth, int seconds);

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        Thread.sleep(200);
        System.out.println("gap_us=" + spin(Integer.parseInt(args[1]), Integer.parseInt(args[2])));
    }
}
