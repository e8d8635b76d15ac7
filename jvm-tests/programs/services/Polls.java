import java.io.File;

/** Counts the calls of poll(2), which the kernel never restarts, that fail with EINTR. ARG is polls.c, built. */
public class Polls {
    static native int interrupted(int calls);

    public static void main(String[] args) {
        System.load(new File(args[0]).getAbsolutePath());
        System.out.println("interrupted=" + interrupted(500));
    }
}
