package hprofrs;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import scala.Option;
import scala.collection.Iterator;

/**
 * Calls Spark by reflection. A method that returns a {@code Seq} has another signature in Scala 2.13 than in 2.12, and an
 * application need not have Spark SQL at all.
 */
final class Scala {
    private static final Map<List<Object>, Method> METHODS = new ConcurrentHashMap<>();

    private Scala() {}

    static Object get(Object target, String name) {
        try {
            List<Object> key = Arrays.asList(target.getClass(), name);
            if (!METHODS.containsKey(key)) {
                METHODS.put(key, target.getClass().getMethod(name));
            }
            return METHODS.get(key).invoke(target);
        } catch (ReflectiveOperationException unlike) {
            throw new IllegalStateException("this Spark has no " + target.getClass().getName() + "." + name, unlike);
        }
    }

    /** Of a method that returns an {@code Option}: its value, or null. */
    static Object optional(Object target, String name) {
        Option<?> option = (Option<?>) get(target, name);
        return option.isDefined() ? option.get() : null;
    }

    static List<Object> list(Object target, String name) {
        List<Object> list = new ArrayList<>();
        for (Iterator<?> rest = ((scala.collection.Iterable<?>) get(target, name)).iterator(); rest.hasNext(); ) {
            list.add(rest.next());
        }
        return list;
    }
}
