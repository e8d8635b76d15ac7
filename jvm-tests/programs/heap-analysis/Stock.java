import java.net.URL;
import java.net.URLClassLoader;
import java.util.*;
import java.util.concurrent.*;

/**
 * A heap whose values, waste and class loaders are known. It prints each of SHOWN as Java does, then "ready", and
 * waits for the end of its input.
 */
public class Stock {
    enum Colour { RED, GREEN { }, BLUE }
    static class Needle { final String path; Needle(String path) { this.path = path; } }
    static class Point { int x = 1, y = -2; }
    static class Every {
        boolean z = true; byte b = -3; char c = '\u03a9'; short s = -4; int i = -5; long j = Long.MIN_VALUE;
        float f = 0.1f; double d = Double.NaN; Object none, colour = Colour.GREEN, box = 1234L;
        String text = "a\033[2J\"\u00e9", wide = "\u03a9\ud83d\ude00", tall = String.join("", Collections.nCopies(3000, "ab"));
    }
    static class Crowded implements Comparable<Crowded> {
        final int n;
        Crowded(int n) { this.n = n; }
        @Override public int hashCode() { return 1; }
        @Override public boolean equals(Object other) { return this == other; }
        @Override public int compareTo(Crowded other) { return n - other.n; }
    }
    static class Recent extends LinkedHashMap<String, Object> { Object table = new Needle("Stock$Recent.table"); int size = 99; }
    static class Wasteful {
        String name = new StringBuilder("the very same name, which is long enough to rank").reverse().toString();
        long[] copy = new long[200];
        int[] zeros = new int[100];
        Set<Object> none = new HashSet<>();
        List<Object> roomy = new ArrayList<>(1000), full = new ArrayList<>(Arrays.asList("a", "b"));
        Integer box = 100000, cached = 7;
        long[] unique = new long[200];
        Wasteful(int n) { copy[199] = 7; unique[199] = 1000 + n; roomy.add("a"); }
    }
    static class Stoppable extends URLClassLoader {
        enum State { STOPPED }
        State state = State.STOPPED;
        Stoppable(URL[] classes) { super(classes, null); }
    }
    public static class Twice { }
    public static class Once { }
    public static class Ended { }

    static final List<Object> SHOWN = new ArrayList<>(), HAYSTACKS = new ArrayList<>(), LOADED = new ArrayList<>();
    static final Every EVERY = new Every();
    static final Wasteful[] WASTEFUL = new Wasteful[100];
    static final ThreadLocal<Object> LOCAL = new ThreadLocal<>();

    static <C extends Collection<String>> C filled(C collection) {
        Collections.addAll(collection, "x", "a", "b", "c");
        collection.remove("x");
        return collection;
    }

    static <M extends Map<? super String, ? super Integer>> M mapped(M map) {
        for (String key : new String[] {"x", "a", "b", "c"}) map.put(key, (int) key.charAt(0));
        map.remove("x");
        return map;
    }

    static void show() throws Exception {
        Deque<String> wrapped = new ArrayDeque<>();
        wrapped.add("b");
        wrapped.addFirst("a");
        Queue<String> ring = filled(new ArrayBlockingQueue<>(4));
        ring.poll();
        Collections.addAll(ring, "d", "e");
        Map<Colour, String> colours = new EnumMap<>(Colour.class);
        colours.put(Colour.RED, null);
        colours.put(Colour.BLUE, "b");
        Collections.addAll(SHOWN, filled(new ArrayList<>()), filled(new LinkedList<>()), filled(new Stack<>()),
            filled(new HashSet<>()), filled(new LinkedHashSet<>()), filled(new TreeSet<>()), filled(new PriorityQueue<>()),
            filled(new CopyOnWriteArrayList<>()), filled(new CopyOnWriteArraySet<>()), filled(new ConcurrentSkipListSet<>()),
            filled(new ConcurrentLinkedQueue<>()), filled(new ConcurrentLinkedDeque<>()), filled(new LinkedBlockingQueue<>()),
            filled(new LinkedBlockingDeque<>()), filled(new PriorityBlockingQueue<>()), filled(ConcurrentHashMap.newKeySet()),
            filled(Collections.newSetFromMap(new TreeMap<>())), wrapped, ring, colours, EnumSet.of(Colour.GREEN, Colour.BLUE),
            mapped(new HashMap<>()), mapped(new TreeMap<>()), mapped(new Hashtable<>()), mapped(new Properties()),
            mapped(new Recent()), mapped(new WeakHashMap<>()), mapped(new IdentityHashMap<>()),
            mapped(new ConcurrentHashMap<>()), mapped(new ConcurrentSkipListMap<>()),
            Collections.synchronizedMap(mapped(new HashMap<>())), Collections.unmodifiableList(filled(new ArrayList<>())),
            Arrays.asList(1.5, null, true), Collections.singletonList(null), Collections.singletonMap("k", 2L),
            Collections.emptySet(), new ArrayList<>(), new HashMap<>(Collections.singletonMap(null, null)),
            new IdentityHashMap<>(Collections.singletonMap(null, 1)), new StringBuilder("built"), Colour.GREEN, String.class);
        if (System.getProperty("java.version").startsWith("1.")) return;
        for (Class<?> kind : new Class<?>[] {List.class, Set.class}) {
            SHOWN.add(kind.getMethod("of", Object.class).invoke(null, "a"));
            SHOWN.add(kind.getMethod("of", Object[].class).invoke(null, (Object) new Object[] {"a", "b", "c"}));
        }
        SHOWN.add(Map.class.getMethod("of", Object.class, Object.class).invoke(null, "a", 1));
        SHOWN.add(Map.class.getMethod("copyOf", Map.class).invoke(null, mapped(new HashMap<>())));
    }

    /** A needle has the last step of its own path. */
    static <K> void hide(Map<K, Object> map, K key, String words) {
        map.put(key, new Needle(map.getClass().getName() + words));
        HAYSTACKS.add(map);
    }

    static void hide(Collection<Object> collection, int others, String words) {
        for (int n = 0; n < others; n++) collection.add(n);
        collection.add(new Needle(collection.getClass().getName() + words));
        for (int n = 0; n < others; n++) collection.add(n);
        HAYSTACKS.add(collection);
    }

    static void hideNeedles() {
        hide(new HashMap<>(), "alice", "[\"alice\"]");
        hide(new HashMap<>(), new Point(), "[Stock$Point{x=1, y=-2}]");
        hide(mapped(new Recent()), "bob", "[\"bob\"]");
        hide(mapped(new TreeMap<>()), "z", "[\"z\"]");
        hide(Collections.synchronizedMap(new Hashtable<>()), 26, "[26]");
        hide(new Properties(), "p", "[\"p\"]");
        hide(new WeakHashMap<>(), "weak", "[\"weak\"]");
        hide(new IdentityHashMap<>(), "same", "[\"same\"]");
        hide(new EnumMap<>(Colour.class), Colour.BLUE, "[BLUE]");
        hide(mapped(new ConcurrentSkipListMap<>()), "z", "[\"z\"]");
        // So many keys in one bucket make it a tree.
        Map<Crowded, Object> crowded = new ConcurrentHashMap<>();
        for (int n = 0; n < 100; n++) crowded.put(new Crowded(n), "");
        hide(crowded, new Crowded(100), "[Stock$Crowded{n=100}]");
        HAYSTACKS.add(new HashMap<>(Collections.singletonMap(new Needle("java.util.HashMap.<key>"), "")));
        hide(new ArrayList<>(), 26, "[26]");
        hide(new HashSet<>(), 26, ".<element>");
        hide(new LinkedList<>(), 2000, ".<element>");
        LOCAL.set(new Needle("java.lang.ThreadLocal$ThreadLocalMap[ThreadLocal{"));
    }

    static void load() throws Exception {
        URL[] classes = {Stock.class.getProtectionDomain().getCodeSource().getLocation()};
        try (URLClassLoader closed = new URLClassLoader(classes, null)) {
            LOADED.add(closed.loadClass("Stock$Ended").getConstructor().newInstance());
        }
        LOADED.add(new Stoppable(classes).loadClass("Stock$Ended"));
        for (String name : new String[] {"Twice", "Twice", "Once"}) {
            LOADED.add(new URLClassLoader(classes, null).loadClass("Stock$" + name));
        }
    }

    static void waitWith(long[] held) throws Exception {
        System.out.println("ready");
        while (System.in.read() >= 0) held[0]++;
    }

    public static void main(String[] args) throws Exception {
        show();
        hideNeedles();
        load();
        for (int n = 0; n < WASTEFUL.length; n++) WASTEFUL[n] = new Wasteful(n);
        SHOWN.forEach(System.out::println);
        waitWith(new long[50000]);
    }
}
