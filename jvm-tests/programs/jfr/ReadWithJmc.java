import java.io.File;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;

/**
 * Reads a recording with Mission Control's parser, and prints TYPE/METHOD=COUNT for the innermost frames of its
 * events, or after a second argument TYPE/STACK=COUNT. Reflection lets it compile without that library.
 */
public class ReadWithJmc {
    private static final String COMMON = "org.openjdk.jmc.common.";
    private static final Map<String, Method> METHODS = new HashMap<>();

    public static void main(String[] args) throws Exception {
        Object collection = Class.forName("org.openjdk.jmc.flightrecorder.JfrLoaderToolkit")
                .getMethod("loadEvents", File.class).invoke(null, new File(args[0]));
        Object stackAttribute = Class.forName("org.openjdk.jmc.flightrecorder.JfrAttributes")
                .getField("EVENT_STACKTRACE").get(null);
        Map<String, Integer> counts = new TreeMap<>();
        for (Object events : (Iterable<?>) collection) {
            Object type = call(events, "item.IItemIterable", "getType");
            Object stackOf = call(stackAttribute, "item.IAccessorFactory", "getAccessor", type);
            if (stackOf == null) {
                continue;
            }
            for (Object event : (Iterable<?>) events) {
                Object stack = call(stackOf, "item.IMemberAccessor", "getMember", event);
                Object all = stack == null ? new ArrayList<>() : call(stack, "IMCStackTrace", "getFrames");
                String frames = "";
                for (Object frame : (Iterable<?>) all) {
                    Object method = call(frame, "IMCFrame", "getMethod");
                    Object owner = call(call(method, "IMCMethod", "getType"), "IMCType", "getFullName");
                    Object name = call(method, "IMCMethod", "getMethodName");
                    frames = owner + "." + name + (frames.isEmpty() ? "" : ";") + frames;
                    if (args.length == 1) {
                        break;
                    }
                }
                counts.merge(call(type, "item.IType", "getIdentifier") + "/" + frames, 1, Integer::sum);
            }
        }
        counts.forEach((key, count) -> System.out.println(key + "=" + count));
    }

    private static Object call(Object target, String type, String name, Object... arguments) throws Exception {
        if (!METHODS.containsKey(name + type)) {
            for (Method method : Class.forName(COMMON + type).getMethods()) {
                if (method.getName().equals(name)) {
                    METHODS.putIfAbsent(name + type, method);
                }
            }
        }
        return METHODS.get(name + type).invoke(target, arguments);
    }
}
