import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/** Defines a class again, in a loader of its own. */
final class Copies extends ClassLoader {
    /** The new name is as long as the old one, so that the class file needs no other change. */
    static Class<?> of(String name, String newName) throws IOException {
        ByteArrayOutputStream file = new ByteArrayOutputStream();
        try (InputStream stream = Copies.class.getResourceAsStream(name + ".class")) {
            byte[] buffer = new byte[4096];
            for (int count; (count = stream.read(buffer)) > 0; ) {
                file.write(buffer, 0, count);
            }
        }
        byte[] bytes = file.toString("ISO-8859-1").replace(name, newName).getBytes(StandardCharsets.ISO_8859_1);
        return new Copies().defineClass(newName, bytes, 0, bytes.length);
    }
}
