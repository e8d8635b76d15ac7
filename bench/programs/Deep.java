/** Allocates COUNT small arrays under DEPTH frames, and ends: {@code Deep DEPTH COUNT}. */
public class Deep {
    static volatile Object sink;

    static int descend(int depth, int count) {
        if (depth > 0) {
            return descend(depth - 1, count) + 1;
        }
        for (int i = 0; i < count; i++) {
            sink = new byte[16];
        }
        return 0;
    }

    public static void main(String[] args) {
        descend(Integer.parseInt(args[0]), Integer.parseInt(args[1]));
    }
}
