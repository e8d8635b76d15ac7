/** Small enough to be inlined, and in a file of its own. */
final class Mixer {
    static long mix(long x) {
        return (x ^ x >>> 29) * 0x9E3779B97F4A7C15L; // The tests know this line.
    }
}
