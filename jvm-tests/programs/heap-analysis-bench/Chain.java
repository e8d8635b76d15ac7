import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.util.LinkedList;
import java.util.List;

/** Dumps a linked list to the file that is its first argument, with as many nodes as its second. */
public class Chain {
    static final List<Object> ALL = new LinkedList<>();

    public static void main(String[] args) throws Exception {
        for (int n = Integer.parseInt(args[1]); n > 0; n--) ALL.add(null);
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap(args[0], false);
    }
}
