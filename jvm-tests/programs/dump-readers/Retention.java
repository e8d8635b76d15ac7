import java.io.File;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.*;
import org.graalvm.visualvm.lib.jfluid.heap.*;

/**
 * Judges claims about a dump by what VisualVM's heap library reads in it. Each line of the second file is a path: ids
 * from a root on. For the last object of each, it prints: whether the path is one of strong references from a root;
 * the length of the shortest; and the objects and array bytes that are unreachable without it.
 *
 * These are worked out from the library's objects by the definition, with our rules for classes and weak references.
 * The library does not give a class's protection domain and signers, so the third file
 * has those: a class and an object to a line.
 */
public class Retention {
    static final Map<Long, Integer> NUMBERS = new HashMap<>();
    static final List<int[]> TARGETS = new ArrayList<>();
    static final Set<Integer> ROOTS = new LinkedHashSet<>();

    static int number(long id) {
        if (NUMBERS.putIfAbsent(id, NUMBERS.size()) == null) TARGETS.add(new int[0]);
        return NUMBERS.get(id);
    }

    static int[] numbers(String ids) {
        return Arrays.stream(ids.split(" ")).mapToInt(id -> NUMBERS.get(Long.parseLong(id))).toArray();
    }

    static void link(long from, List<Instance> to, List<FieldValue> fields, JavaClass type) {
        List<Instance> all = new ArrayList<>(to);
        for (FieldValue value : fields) {
            String name = value.getField().getDeclaringClass().getName() + "." + value.getField().getName();
            boolean isWeak = name.equals("java.lang.ref.Reference.referent") || name.equals("java.lang.ref.Reference.discovered");
            if (value instanceof ObjectFieldValue && !isWeak) all.add(((ObjectFieldValue) value).getInstance());
        }
        List<Long> ids = new ArrayList<>();
        for (Instance instance : all) if (instance != null) ids.add(instance.getInstanceId());
        if (type != null) ids.add(type.getJavaClassId());
        int[] targets = ids.stream().mapToInt(Retention::number).toArray();
        TARGETS.set(number(from), targets);
    }

    /** Each object's distance from the roots, or -1. */
    static int[] distances(int without) {
        int[] distances = new int[NUMBERS.size()], queue = new int[NUMBERS.size()];
        Arrays.fill(distances, -1);
        int found = 0;
        for (int root : ROOTS) if (root != without) distances[queue[found++] = root] = 0;
        for (int next = 0; next < found; next++) {
            for (int to : TARGETS.get(queue[next])) {
                if (to != without && distances[to] < 0) distances[queue[found++] = to] = distances[queue[next]] + 1;
            }
        }
        return distances;
    }

    public static void main(String[] args) throws Exception {
        Heap heap = HeapFactory.createHeap(new File(args[0]));
        Map<Integer, Long> sizes = new HashMap<>();
        for (Iterator<Instance> all = heap.getAllInstancesIterator(); all.hasNext(); ) {
            Instance each = all.next();
            List<Instance> elements = each instanceof ObjectArrayInstance ? ((ObjectArrayInstance) each).getValues() : new ArrayList<>();
            link(each.getInstanceId(), elements, each.getFieldValues(), each.getJavaClass());
            if (each.getJavaClass().isArray()) sizes.put(number(each.getInstanceId()), each.getSize());
        }
        for (JavaClass type : heap.getAllClasses()) {
            Instance loader = type.getClassLoader();
            link(type.getJavaClassId(), Arrays.asList(loader), type.getStaticFieldValues(), type.getSuperClass());
            if (loader == null || loader.getJavaClass().getName().contains("ClassLoaders$")) ROOTS.add(number(type.getJavaClassId()));
        }
        for (String line : Files.readAllLines(Paths.get(args[2]))) {
            int[] link = numbers(line), known = TARGETS.get(link[0]), more = Arrays.copyOf(known, known.length + 1);
            more[known.length] = link[1];
            TARGETS.set(link[0], more);
        }
        for (GCRoot root : heap.getGCRoots()) if (root.getInstance() != null) ROOTS.add(number(root.getInstance().getInstanceId()));

        int[] whole = distances(-1);
        for (String line : Files.readAllLines(Paths.get(args[1]))) {
            int[] path = numbers(line);
            boolean isPath = ROOTS.contains(path[0]);
            for (int n = 1; n < path.length; n++) {
                int to = path[n];
                isPath &= Arrays.stream(TARGETS.get(path[n - 1])).anyMatch(target -> target == to);
            }
            int last = path[path.length - 1];
            int[] rest = distances(last);
            long objects = 0, bytes = 0;
            for (int n = 0; n < rest.length; n++) {
                if (whole[n] < 0 || rest[n] >= 0) continue;
                objects++;
                bytes += sizes.getOrDefault(n, 0L);
            }
            System.out.println(isPath + " " + whole[last] + " " + objects + " " + bytes);
        }
    }
}
