package shop;

import hprofrs.Label;
import hprofrs.Profiler;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.IterationParams;

@State(Scope.Thread)
public class Orders {
    @Param("a/b,c")
    public String tenant;

    /** So large that it is always sampled. Its label says in which kind of iteration it was made. */
    @Benchmark
    @SuppressWarnings("try")
    public long[] fill(IterationParams iteration) {
        try (Label label = Profiler.label("iteration", iteration.getType().name())) {
            return new long[2 << 20];
        }
    }
}
