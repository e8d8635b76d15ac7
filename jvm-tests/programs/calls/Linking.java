import java.nio.file.Files;
import java.nio.file.Paths;

/** Loads copies of the class Big, links them all just as the agent begins to rewrite classes, and then runs each. */
public class Linking extends ClassLoader {
    static boolean hasHelper() {
        try {
            return Class.forName("java.lang.HprofrsCalls1") != null;
        } catch (ClassNotFoundException notYet) {
            return false;
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes = Files.readAllBytes(Paths.get("Big.class"));
        Class<?>[] copies = new Class<?>[24];
        for (int i = 0; i < copies.length; i++) {
            copies[i] = new Linking().defineClass("Big", bytes, 0, bytes.length);
        }
        while (!hasHelper()) {
            Thread.sleep(1);
        }
        for (Class<?> copy : copies) {
            copy.getFields();
        }
        while (Thread.getAllStackTraces().keySet().toString().contains("hprofrs-resolver")) {
            Thread.sleep(10);
        }
        for (Class<?> copy : copies) {
            ((Runnable) copy.getConstructor().newInstance()).run();
        }
        System.out.println("survived");
    }
}
