package hprofrs;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Takes the literals, which may be secrets, out of what Spark says of a query. */
final class SparkText {
    private static final int LONGEST = 300;
    /** Delta puts its name before the description of the job that it works for. */
    private static final Pattern STATEMENT = Pattern.compile(
            "(?is)(?:Delta: )*+[\\s(]*(--|/\\*|(select|with|insert|create|replace|merge|update|delete|from|values|table"
            + "|cache|analyze|explain|execute|set|call|load|alter|optimize|declare|begin|vacuum|describe|desc|show|convert"
            + "|restore|copy|reorg|generate|truncate|refresh|msck|drop)\\b).*");
    /** After such a keyword, the signs of a literal. A description like "load 2024 from files" has none. */
    private static final Pattern LITERAL = Pattern.compile("(?i)['\"`=]|--|/\\*|\\b(select|where|values)\\b\\D{0,9999}+\\d");
    /** Spark's own description of a streaming batch, after the stream's name if it has one. */
    private static final Pattern BATCH = Pattern.compile("(?s)(.*?)\\s*\\bid = \\S+\\s+runId = .*");
    private static final Pattern CALL_SITE = Pattern.compile("([\\w$<>]+) at (?:.*[/\\\\])?([^/\\\\\\s]+):(\\d+)");
    private static final Pattern PLAIN_NAME = Pattern.compile("`[\\p{L}_][\\p{L}\\w]*`");

    private SparkText() {}

    static String fileName(String id) {
        return id.replaceAll("[^\\w-]", "_");
    }

    static boolean beginsAsStatement(String text) {
        return STATEMENT.matcher(text).matches();
    }

    /** Spark's SQL shell and Thrift server describe each job by its statement. */
    static boolean isStatement(String description) {
        return beginsAsStatement(description) && LITERAL.matcher(description).find();
    }

    /** Empty for one that only repeats the query. */
    static String description(String text) {
        Matcher batch = BATCH.matcher(cut(text));
        if (isStatement(text) || text.contains("Spark Connect - ")) {
            return "";
        } else if (batch.matches()) {
            return ("stream " + batch.group(1)).trim();
        }
        return cut(text.trim().replaceAll("\\s+", " "));
    }

    /** Without the file's folders. Empty for any other text, which a server may put in its place. */
    static String callSite(String text) {
        Matcher site = CALL_SITE.matcher(cut(text));
        if (!site.matches()) {
            return "";
        }
        // For most calls from Python, Spark finds only the JVM's reflection.
        boolean isKnown = !site.group(3).equals("0") && !site.group(2).contains("Accessor");
        return site.group(1) + (isKnown ? " at " + site.group(2) + ":" + site.group(3) : "");
    }

    /** The start of a statement, on one line, with no comments and a question mark for each literal. */
    static String statement(String sql) {
        StringBuilder out = new StringBuilder();
        for (int at = 0, end; at < sql.length() && out.length() < LONGEST; at = end) {
            end = endOfToken(sql, at);
            char first = sql.charAt(at);
            String token = sql.substring(at, end);
            if (Character.isWhitespace(first) || token.startsWith("--") || token.startsWith("/*")) {
                out.append(out.length() == 0 || out.charAt(out.length() - 1) == ' ' ? "" : " ");
            } else if (Character.isDigit(first) || token.contains("'") || token.contains("\"") || token.startsWith("$")) {
                out.append('?');
            } else {
                // A quoted name may be a path.
                out.append(first == '`' && !PLAIN_NAME.matcher(token).matches() ? "?" : token);
            }
        }
        return cut(out.toString().trim());
    }

    private static int endOfToken(String sql, int at) {
        char first = sql.charAt(at);
        char second = at + 1 < sql.length() ? sql.charAt(at + 1) : ' ';
        if (first == '\'' || first == '"' || first == '`') {
            return endOfQuoted(sql, at, first != '`');
        } else if ((first == 'r' || first == 'R') && (second == '\'' || second == '"')) {
            return endOfQuoted(sql, at + 1, false);
        } else if (first == '$' && second == '$') {
            int close = sql.indexOf("$$", at + 2);
            return close < 0 ? sql.length() : close + 2;
        } else if (first == '/' && second == '*') {
            return endOfComment(sql, at);
        }
        int end = at + 1;
        if (first == '-' && second == '-') {
            // A backslash continues the comment on the next line.
            while (end < sql.length() && (sql.charAt(end) != '\n' || sql.charAt(end - 1) == '\\')) {
                end++;
            }
        } else if (isWordPart(first)) {
            while (end < sql.length() && (isWordPart(sql.charAt(end)) || Character.isDigit(first) && sql.charAt(end) == '.')) {
                end++;
            }
        }
        return end;
    }

    private static boolean isWordPart(char letter) {
        return Character.isLetterOrDigit(letter) || letter == '_';
    }

    private static int endOfQuoted(String sql, int at, boolean hasEscapes) {
        int end = at + 1;
        while (end < sql.length() && sql.charAt(end) != sql.charAt(at)) {
            end += hasEscapes && sql.charAt(end) == '\\' ? 2 : 1;
        }
        return Math.min(end + 1, sql.length());
    }

    /** Comments nest. */
    private static int endOfComment(String sql, int at) {
        int end = at + 2;
        for (int depth = 1; depth > 0 && end < sql.length(); ) {
            int step = sql.startsWith("/*", end) ? 1 : sql.startsWith("*/", end) ? -1 : 0;
            depth += step;
            end += step == 0 ? 1 : 2;
        }
        return end;
    }

    private static String cut(String text) {
        return text.length() > LONGEST ? text.substring(0, LONGEST) : text;
    }
}
