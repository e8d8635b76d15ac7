package hprofrs;

import java.util.Objects;

/** A cache of the agent's handles for labels. It has a fixed size and no lock: a lost entry is merely asked for again. */
final class Handles {
    private static final int BITS = 13;
    /** Longer texts are not worth their room on the program's heap. */
    private static final int LONGEST_KEPT = 200;

    private Handles() {}

    static final class Entry {
        /** Here, so that it is made only once a label is set while a profile runs. Each label has two places. */
        private static final Entry[] KEPT = new Entry[1 << BITS];

        final String key;
        final String value;
        private final int hash;
        /** At first 0, which is void. */
        volatile long handle;

        private Entry(String key, String value, int hash) {
            this.key = key;
            this.value = value;
            this.hash = hash;
        }

        private boolean is(String key, String value, int hash) {
            return this.hash == hash && Objects.equals(this.value, value) && this.key.equals(key);
        }
    }

    static Entry find(String key, String value) {
        int hash = key.hashCode() * 961 + Objects.hashCode(value);
        int place = hash * 0x9E3779B9 >>> 32 - BITS;
        Entry first = Entry.KEPT[place];
        if (first != null && first.is(key, value, hash)) {
            return first;
        }
        Entry second = Entry.KEPT[place ^ 1];
        if (second != null && second.is(key, value, hash)) {
            return second;
        }
        Entry entry = new Entry(key, value, hash);
        if (key.length() + (value == null ? 0 : value.length()) <= LONGEST_KEPT) {
            if (first != null) {
                Entry.KEPT[place ^ 1] = first;
            }
            Entry.KEPT[place] = entry;
        }
        return entry;
    }
}
