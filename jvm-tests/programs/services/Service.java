import java.io.BufferedReader;
import java.io.InputStreamReader;

/** Runs the method that each line of stdin names, and then says so. */
public class Service {
    static Object kept;

    static void early() {
        Work.burn(200);
        kept = new long[1 << 20];
    }

    static void late() {
        Work.burn(200);
        kept = new long[1 << 20];
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            Service.class.getDeclaredMethod(line).invoke(null);
            System.out.println("did " + line);
        }
    }
}
