package hprofrs;

import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkConf;
import scala.Tuple2;

/** The settings under {@code spark.hprofrs}. */
final class SparkSettings {
    static final String DIR = "spark.hprofrs.dir";
    static final String OPTIONS = "spark.hprofrs.options";
    private static final String EXIT_TIMEOUT = "spark.hprofrs.exitTimeout";
    private static final String PREFIX = "spark.hprofrs.";

    /**
     * Rotation bounds what is sent at once, and lets the memory cap start afresh. Without a dump at the end, no executor
     * has to collect its whole heap before it may go.
     */
    private static final String DEFAULTS = "interval=20,allocinterval=8m,rotate=5m,flush=1,doe=n,verbose=n";
    private static final Pattern MODE = Pattern.compile("(cpu|heap|monitor)=(?!n$).*");
    /** Each would keep the profile from being sent as it grows. */
    private static final Pattern REFUSED = Pattern.compile("(file|net)=.*|format=a|flush=0|heap=(dump|all)|cpu=old");

    final Path dir;
    final long exitTimeoutMillis;
    private final String options;

    /** Throws IllegalArgumentException, with a reason that names the setting. */
    SparkSettings(SparkConf conf) {
        List<String> known = Arrays.asList(DIR, OPTIONS, EXIT_TIMEOUT);
        for (Tuple2<String, String> setting : conf.getAllWithPrefix(PREFIX)) {
            if (!known.contains(PREFIX + setting._1())) {
                throw new IllegalArgumentException(
                        PREFIX + setting._1() + " is no setting; there are " + String.join(", ", known));
            }
        }
        dir = dir(conf.get(DIR, "").trim());
        options = options(conf.get(OPTIONS, "").trim());
        try {
            exitTimeoutMillis = conf.getTimeAsMs(EXIT_TIMEOUT, "5s");
        } catch (NumberFormatException malformed) {
            throw new IllegalArgumentException(EXIT_TIMEOUT + " needs a time, such as 5s");
        }
    }

    /** Whether {@link #dir} is on the driver's own disk, so that executors send their profiles there. */
    boolean isOnDriver() {
        String scheme = dir.toUri().getScheme();
        return scheme == null || scheme.equals("file");
    }

    String optionsFor(String file) {
        return options + ",file=" + file;
    }

    private static Path dir(String text) {
        if (text.isEmpty()) {
            throw new IllegalArgumentException(DIR + " is not set: give a folder, or a URI such as hdfs:///profiles");
        }
        try {
            return new Path(text);
        } catch (IllegalArgumentException malformed) {
            throw new IllegalArgumentException(DIR + " is neither a folder nor a URI: " + malformed.getMessage());
        }
    }

    private static String options(String given) {
        boolean hasMode = false;
        for (String option : given.split(",")) {
            if (REFUSED.matcher(option).matches()) {
                throw new IllegalArgumentException(OPTIONS + " cannot have " + option
                        + ": the plugin sends a binary profile, with no heap dump, to " + DIR);
            }
            hasMode |= MODE.matcher(option).matches();
        }
        return DEFAULTS + (hasMode ? "" : "," + defaultModes()) + (given.isEmpty() ? "" : "," + given);
    }

    /** On JDK 8 and OpenJ9, allocations take a probe in every class, which is too dear to be a default. */
    private static String defaultModes() {
        boolean needsProbes = System.getProperty("java.specification.version").equals("1.8")
                || System.getProperty("java.vm.name", "").contains("J9");
        return "cpu=samples,cpu=wall" + (needsProbes ? "" : ",heap=sites");
    }
}
