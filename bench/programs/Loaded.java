import java.io.DataInputStream;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/** Loads ARG copies of a class with ten methods, and waits until its stdin closes. */
public class Loaded extends ClassLoader {
    public static class Copy100000 {
        int a() { return 1; }
        int b() { return a(); }
        int c() { return b(); }
        int d() { return c(); }
        int e() { return d(); }
        int f() { return e(); }
        int g() { return f(); }
        int h() { return g(); }
        int i() { return h(); }
    }

    static final Loaded LOADER = new Loaded();

    public static void main(String[] args) throws Exception {
        InputStream in = Loaded.class.getResourceAsStream("Loaded$Copy100000.class");
        byte[] original = new byte[in.available()];
        new DataInputStream(in).readFully(original);
        String template = new String(original, StandardCharsets.ISO_8859_1);
        for (int n = 1; n <= Integer.parseInt(args[0]); n++) {
            byte[] bytes = template.replace("Copy100000", "Copy" + (100000 + n)).getBytes(StandardCharsets.ISO_8859_1);
            LOADER.defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
        System.out.println("ready");
        while (System.in.read() >= 0) {}
    }
}
