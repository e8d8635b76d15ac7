package hprofrs;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.openjdk.jmh.infra.BenchmarkParams;
import org.openjdk.jmh.infra.IterationParams;
import org.openjdk.jmh.profile.ExternalProfiler;
import org.openjdk.jmh.profile.InternalProfiler;
import org.openjdk.jmh.profile.ProfilerException;
import org.openjdk.jmh.results.BenchmarkResult;
import org.openjdk.jmh.results.IterationResult;
import org.openjdk.jmh.results.TextResult;
import org.openjdk.jmh.runner.IterationType;

/**
 * For JMH's {@code -prof hprofrs.JmhProfiler}: one profile for each benchmark, of its measured iterations in all forks.
 *
 * <p>One instance in each fork records, and one in JMH's own JVM joins what the forks have written.
 */
public final class JmhProfiler implements InternalProfiler, ExternalProfiler {
    private static final int LONGEST_NAME = 200;
    /** From this release on, a JVM warns of a library that it has not been told of. */
    private static final int FIRST_TO_WARN = 24;

    /** Without forks, a benchmark that has failed leaves its profile running. */
    private static boolean isRecording;

    private final List<String> options = new ArrayList<>(Collections.singleton("verbose=n"));
    private Path folder = Paths.get("profiles");
    private int measuredIterations;
    /** By benchmark, with those that only warm up. */
    private final Map<String, Integer> endedForks = new HashMap<>();

    /**
     * JMH calls this with what follows the colon.
     *
     * @param line {@code dir=FOLDER} and the agent's options, between commas or semicolons
     * @throws ProfilerException for {@code help}, and for an option that names another output
     */
    public JmhProfiler(String line) throws ProfilerException {
        for (String option : line.split("[,;]")) {
            if (option.equals("help") || option.matches("(file|net|rotate)=.*")) {
                throw new ProfilerException("hprofrs writes one profile for each benchmark. It takes dir=FOLDER, and the"
                        + " agent's options other than file, net and rotate, as in"
                        + " -prof hprofrs.JmhProfiler:dir=profiles,cpu=samples,heap=sites");
            } else if (option.startsWith("dir=")) {
                folder = Paths.get(option.substring("dir=".length()));
            } else if (!option.isEmpty()) {
                options.add(option);
            }
        }
    }

    @Override
    public String getDescription() {
        return "hprofrs: a CPU and memory profile of each benchmark";
    }

    @Override
    public void beforeIteration(BenchmarkParams benchmark, IterationParams iteration) {
        if (iteration.getType() != IterationType.MEASUREMENT || measuredIterations > 0) {
            return;
        }
        if (isRecording) {
            Profiler.stop();
        }
        try {
            Files.createDirectories(folder);
            // The agent would keep that of a fork that was killed.
            Files.deleteIfExists(recording(benchmark));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        Profiler.start(String.join(",", options) + ",file=" + recording(benchmark));
        isRecording = true;
    }

    @Override
    public Collection<TextResult> afterIteration(BenchmarkParams benchmark, IterationParams iteration, IterationResult result) {
        if (iteration.getType() != IterationType.MEASUREMENT || ++measuredIterations < iteration.getCount()) {
            return Collections.emptyList();
        }
        measuredIterations = 0;
        isRecording = false;
        Profiler.stop();
        return benchmark.getForks() == 0 ? announce(benchmark) : Collections.emptyList();
    }

    @Override
    public Collection<String> addJVMInvokeOptions(BenchmarkParams benchmark) {
        return Collections.emptyList();
    }

    @Override
    public Collection<String> addJVMOptions(BenchmarkParams benchmark) {
        // The benchmark is compiled during the warm-up, before the agent could ask for exact positions.
        List<String> flags = new ArrayList<>();
        Collections.addAll(flags, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints");
        String release = benchmark.getJdkVersion().replaceFirst("\\D.*", "");
        if (!release.isEmpty() && Integer.parseInt(release) >= FIRST_TO_WARN) {
            flags.add("--enable-native-access=ALL-UNNAMED");
        }
        return flags;
    }

    @Override
    public void beforeTrial(BenchmarkParams benchmark) {}

    @Override
    public Collection<TextResult> afterTrial(BenchmarkResult result, long pid, File stdout, File stderr) {
        BenchmarkParams benchmark = result.getParams();
        int fork = endedForks.merge(benchmark.id(), 1, Integer::sum) - benchmark.getWarmupForks();
        try {
            if (fork <= 1) {
                Files.deleteIfExists(profile(benchmark));
            }
            if (fork >= 1) {
                try (OutputStream out =
                        Files.newOutputStream(profile(benchmark), StandardOpenOption.CREATE, StandardOpenOption.APPEND)) {
                    Files.copy(recording(benchmark), out);
                }
            }
            Files.delete(recording(benchmark));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        return fork == 1 ? announce(benchmark) : Collections.emptyList();
    }

    @Override
    public boolean allowPrintOut() {
        return true;
    }

    @Override
    public boolean allowPrintErr() {
        return true;
    }

    private Collection<TextResult> announce(BenchmarkParams benchmark) {
        return Collections.singleton(new TextResult("hprofrs report " + profile(benchmark) + "\n", "hprofrs"));
    }

    private Path profile(BenchmarkParams benchmark) {
        return folder.resolve(name(benchmark) + ".hprof");
    }

    private Path recording(BenchmarkParams benchmark) {
        return benchmark.getForks() == 0 ? profile(benchmark) : folder.resolve(name(benchmark) + ".fork.hprof");
    }

    /** With its mode and parameters, which may be any text. One that is changed ends in a hash, to stay unique. */
    private static String name(BenchmarkParams benchmark) {
        String id = benchmark.id();
        String plain = id.substring(0, Math.min(id.length(), LONGEST_NAME)).replaceAll("[^\\w.-]", "_");
        return plain.equals(id) ? id : plain + "-" + Integer.toHexString(id.hashCode());
    }
}
