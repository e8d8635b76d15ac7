import java.io.FileInputStream;
import java.io.InputStream;

/** Prints its Windows process ids, then obeys `work` and `open FILE`, a line each. */
public class Serve {
    /** Like most programs on Windows, Java forbids others to rename or delete a file that it reads. */
    static InputStream open;

    static void work() {
        long start = Load.cpuMillis();
        while (Load.cpuMillis() - start < 400) {
            Load.steps(10);
        }
    }

    /** A `Reader` would ask how much is available, which Wine cannot tell of a Linux pipe. */
    static String readLine() throws Exception {
        StringBuilder line = new StringBuilder();
        for (int letter; (letter = System.in.read()) > '\n'; ) {
            line.append((char) letter);
        }
        return line.toString();
    }

    public static void main(String[] args) throws Exception {
        ProcessHandle self = ProcessHandle.current();
        System.out.println("pids " + self.pid() + " " + self.parent().map(ProcessHandle::pid).orElse(0L) + " done");
        for (String line; !(line = readLine()).isEmpty(); ) {
            String[] words = line.split(" ", 2);
            if (words[0].equals("work")) {
                work();
            } else {
                open = new FileInputStream(words[1]);
            }
            System.out.println("done");
        }
    }
}
