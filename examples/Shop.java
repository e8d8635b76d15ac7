import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Serves made-up visitors, and never forgets their sessions. */
public class Shop {
    static final Map<String, Session> SESSIONS = new HashMap<>();
    static final Deque<byte[]> RECENT_PAGES = new ArrayDeque<>();

    static class Session {
        final List<byte[]> history = new ArrayList<>();
    }

    static byte[] render() {
        return new byte[4000];
    }

    static void serve(String visitor) {
        byte[] page = render();
        SESSIONS.computeIfAbsent(visitor, name -> new Session()).history.add(page);
        RECENT_PAGES.add(page.clone());
        if (RECENT_PAGES.size() > 1000) {
            RECENT_PAGES.remove();
        }
    }

    public static void main(String[] args) {
        for (int request = 0; request < 15_000; request++) {
            serve("visitor-" + request / 3);
        }
    }
}
