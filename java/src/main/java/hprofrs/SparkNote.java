package hprofrs;

/** Spells a note as {@code docs/format.md} has it. */
final class SparkNote {
    private final StringBuilder text = new StringBuilder("hprofrs:");
    private String separator = "";

    SparkNote(String key) {
        text.append(key).append('=');
    }

    static String fact(String key, String value) {
        return new SparkNote(key).escaped(value).toString();
    }

    /** Null and empty values are left out. */
    SparkNote field(String name, Object value) {
        if (value != null && !value.equals("")) {
            text.append(separator).append(name).append(':');
            separator = " ";
            escaped(value.toString());
        }
        return this;
    }

    SparkNote flag(String name, boolean isSet) {
        return field(name, isSet ? "y" : null);
    }

    /** The fields that follow are those of an operator or a task. */
    SparkNote nextPart() {
        separator = "|";
        return this;
    }

    private SparkNote escaped(String value) {
        for (char letter : value.toCharArray()) {
            if (letter <= ' ' || letter == '%' || letter == '|') {
                text.append('%').append(Character.forDigit(letter >> 4, 16)).append(Character.forDigit(letter & 15, 16));
            } else {
                text.append(letter);
            }
        }
        return this;
    }

    /** With its newline. */
    @Override
    public String toString() {
        return text + "\n";
    }
}
