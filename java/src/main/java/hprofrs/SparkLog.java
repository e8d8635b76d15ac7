package hprofrs;

import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The plugin's lines in Spark's log. Each is one line, with no stack trace. */
final class SparkLog {
    private static final Logger LOG = LoggerFactory.getLogger("hprofrs.SparkPlugin");

    private SparkLog() {}

    static void info(String text) {
        LOG.info("hprofrs: {}", withoutPasswords(text));
    }

    static void warn(String text) {
        LOG.warn("hprofrs: {}", withoutPasswords(text).replaceAll("\\s*\\R\\s*", " "));
    }

    /** A store's URI may have one, and so may an error that quotes it. */
    private static String withoutPasswords(String text) {
        return text.replaceAll("(?<=://)[^/\\s:@]*+:[^/\\s]*@", "***@");
    }

    /** These two kinds come with a whole sentence. The message of another may be no more than a path. */
    static String reason(Throwable failure) {
        boolean isSentence = failure.getClass() == IllegalArgumentException.class
                || failure.getClass() == IllegalStateException.class;
        return isSentence && failure.getMessage() != null ? failure.getMessage() : failure.toString();
    }
}
