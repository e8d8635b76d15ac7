import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/**
 * A heap with as many sessions as the first argument says. With a second argument, all that must not count as growth
 * differs too: the numbers of lambdas, the order of hashes, and what a local variable refers to. It prints "ready",
 * and waits for the end of its input.
 */
public class Growing {
    static class Key { }
    static class Session { byte[] buffer = new byte[4000]; } // the leak
    static class Page { long[] words = new long[250]; }
    static class Ticket { int[] seats = new int[500]; }
    static class Garbage { byte[] bytes = new byte[1000]; }
    static class Server { final Map<String, Session> sessions = new HashMap<>(); }

    /** Each ticket is in two lists, so that neither retains it. */
    static class Sold { static final List<Ticket> TICKETS = new ArrayList<>(); }
    static class Unpaid { static final List<Ticket> TICKETS = new LinkedList<>(); }

    static final Server SERVER = new Server();
    static final Map<Key, Page> PAGES = new HashMap<>();
    static final Map<String, short[]> NAMED = new HashMap<>();
    static Supplier<char[]> captured;
    static Object dropped;

    static void fill(int sessions) {
        for (int n = 0; n < sessions; n++) {
            SERVER.sessions.put("session" + n, new Session());
        }
        for (int n = 0; n < 1000; n++) {
            PAGES.put(new Key(), new Page());
            Ticket ticket = new Ticket();
            Sold.TICKETS.add(ticket);
            Unpaid.TICKETS.add(ticket);
        }
        NAMED.put("<img src=x onerror=alert(1)>hunter2", new short[1000000]);
        char[] letters = new char[500000];
        captured = () -> letters;
    }

    public static void main(String[] args) throws Exception {
        Object atHand = null;
        if (args.length > 1) {
            Runnable hash = () -> new Object().hashCode();
            hash.run();
            atHand = PAGES;
        }
        fill(Integer.parseInt(args[0]));
        for (int n = 0; n < 500; n++) {
            dropped = new Garbage();
        }
        dropped = null;
        Thread.currentThread().setName("serving hunter2");
        System.out.println("ready");
        while (System.in.read() >= 0) { }
        System.out.println(atHand == null);
    }
}
