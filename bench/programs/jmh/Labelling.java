package bench;

import hprofrs.Label;
import hprofrs.Profiler;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.Blackhole;

@State(Scope.Thread)
@SuppressWarnings("try")
public class Labelling {
    /** A power of two. */
    @Param("1024")
    public int values;

    private String[] tenants;
    private int turn;

    @Setup
    public void name() {
        tenants = new String[values];
        java.util.Arrays.setAll(tenants, number -> "tenant-" + number);
    }

    private String next() {
        return tenants[turn++ & values - 1];
    }

    @Benchmark
    public void bare(Blackhole hole) {
        hole.consume(next());
    }

    @Benchmark
    public void labelled(Blackhole hole) {
        String tenant = next();
        try (Label label = Profiler.label("tenant", tenant)) {
            hole.consume(tenant);
        }
    }

    /** A virtual thread leaves its carrier and comes back. */
    @Benchmark
    public void yielding() {
        Thread.yield();
    }

    @Benchmark
    public void yieldingLabelled() {
        try (Label label = Profiler.label("tenant", next())) {
            Thread.yield();
        }
    }
}
