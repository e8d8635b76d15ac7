import java.lang.reflect.Constructor;
import java.lang.reflect.Method;

/** Prints what the plugin makes of texts. The arguments are pairs of a method and a text. */
public class Scrubbing {
    static String call(Class<?> type, Object target, String name, Object... texts) throws Exception {
        for (Method method : type.getDeclaredMethods()) {
            if (method.getName().equals(name)) {
                method.setAccessible(true);
                return (String) method.invoke(target, texts);
            }
        }
        throw new NoSuchMethodException(name);
    }

    public static void main(String[] args) throws Exception {
        Class<?> details = Class.forName("hprofrs.SparkDetails");
        Constructor<?> constructor = details.getDeclaredConstructor();
        constructor.setAccessible(true);
        Object plan = constructor.newInstance();
        for (int at = 0; at < args.length; at += 2) {
            String method = args[at];
            String text = args[at + 1];
            System.out.println(method.equals("describe") ? call(details, plan, method, text.split("[ (]")[0], text)
                    : call(method.equals("name") ? details : Class.forName("hprofrs.SparkText"), null, method, text));
        }
    }
}
