package hprofrs;

import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * Says what the operators of one plan do, with no literal.
 *
 * <p>Spark prints a string in a plan without quotes, and names a computed column after its expression. So nothing can be
 * struck out safely, and only what is known to be harmless is copied: fixed words, the columns of tables, and aliases.
 */
final class SparkDetails {
    private static final int MOST_COLUMNS = 6;
    private static final String NAME = "[A-Za-z_]\\w*+";
    private static final Pattern ATTRIBUTE = Pattern.compile("(?<![\\w#])(" + NAME + ")#\\d++");
    /** The name that Spark makes up for a call or a column is never a plain word, unlike that for a literal. */
    private static final Pattern ALIAS = Pattern.compile("(?:\\)|#\\d++L?) AS ((" + NAME + ")#\\d++)");
    private static final Pattern TABLE_SCAN = Pattern.compile("(?:FileScan|\\w*BatchScan|Scan hive|Scan JDBCRelation)\\b");
    private static final Pattern OUTPUT = Pattern.compile("\\[" + NAME + "#\\d++L?[,\\]][^\\]]*+");
    private static final Pattern HAS_WORDS = Pattern.compile("Join|Exchange|ShuffleRead|Aggregate|Window");
    private static final Pattern WORD = Pattern.compile(
            "\\b(?:(?:Inner|Cross|(?:Left|Right|Full)Outer|Left(?:Semi|Anti|Single)|ExistenceJoin|Build(?:Left|Right)"
            + "|(?:hash|range)partitioning|RoundRobinPartitioning|SinglePartition|coalesced|skewed|(?<=, )BroadcastExchange)\\b"
            + "|(?:partial_|merge_)?(?:count|sum|avg|min|max|first|last|collect_list|collect_set|approx_count_distinct"
            + "|percentile|percentile_approx|row_number|rank|dense_rank|lag|lead)(?=\\())");
    /** A scan's name goes on with a path or a query. */
    private static final Pattern PLAIN_START = Pattern.compile("\\w+(?: [A-Za-z_][\\w.-]*+(?=[ (]|$)){0,3}(?:\\(skew=true\\))?");

    /** Each with its id, as in {@code price#12}. */
    private final Set<String> harmless = new HashSet<>();
    private final Set<String> doubtfulNames = new HashSet<>();

    static String name(String nodeName) {
        Matcher start = PLAIN_START.matcher(nodeName);
        return start.lookingAt() ? start.group() : "Unknown";
    }

    /** Call it for an operator's inputs before the operator itself. */
    String describe(String name, String printed) {
        Matcher output = OUTPUT.matcher(printed);
        boolean isTable = TABLE_SCAN.matcher(printed).lookingAt();
        if (isTable && output.find()) {
            for (Matcher column = ATTRIBUTE.matcher(output.group()); column.find(); ) {
                harmless.add(column.group());
            }
        }
        // A pivot names its columns after values.
        boolean hasAliases = !isTable && !printed.contains("__pivot_");
        for (Matcher alias = ALIAS.matcher(printed); hasAliases && alias.find(); ) {
            if (!doubtfulNames.contains(alias.group(2))) {
                harmless.add(alias.group(1));
            }
        }
        Set<String> columns = new LinkedHashSet<>();
        for (Matcher column = ATTRIBUTE.matcher(printed); column.find(); ) {
            // A Range does not print its one column.
            boolean isHarmless = harmless.contains(column.group()) || column.group(1).equals("id");
            (isHarmless ? columns : doubtfulNames).add(column.group(1));
        }
        Set<String> words = new LinkedHashSet<>();
        for (Matcher word = WORD.matcher(HAS_WORDS.matcher(name).find() ? printed : ""); word.find(); ) {
            words.add(word.group());
        }
        String listed = columns.stream().limit(MOST_COLUMNS).collect(Collectors.joining(", "))
                + (columns.size() > MOST_COLUMNS ? ", ..." : "");
        return (String.join(" ", words) + (columns.isEmpty() ? "" : " [" + listed + "]")).trim();
    }
}
