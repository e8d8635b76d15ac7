import java.nio.file.Files;
import java.nio.file.Paths;

/** Keeps the collector and the compilers busy, and prints the CPU time of the whole process. */
public class Collecting {
    static Object[] kept;

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 1_000_000; i++) {
            kept = new Object[] {kept, i % 10 == 0 ? String.format("%d", i) : null};
        }
        for (int i = 0; i < 6; i++) {
            System.gc();
        }
        String[] fields = new String(Files.readAllBytes(Paths.get("/proc/self/stat"))).split(" ");
        System.out.println("cpu_ms=" + 10 * (Long.parseLong(fields[13]) + Long.parseLong(fields[14])));
    }
}
