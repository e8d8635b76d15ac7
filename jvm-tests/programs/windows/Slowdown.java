/** Does a fixed amount of work, and then ARG steps more in another method. */
public class Slowdown {
    static void planted() {
        long x = Load.sink | 1;
        for (long i = 0; i < 200_000; i++) {
            x = x * 6364136223846793005L + (x >>> 9);
        }
        Load.sink = x;
    }

    public static void main(String[] args) {
        Load.steps(3000);
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            planted();
        }
    }
}
