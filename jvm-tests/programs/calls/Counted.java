import java.util.function.IntUnaryOperator;

/** Makes a known number of calls through each construct that is hard to rewrite, for ARG rounds, and prints a checksum. */
public class Counted {
    static class Base {
        Base(Object name, int number) {
            if (number % 5 == 0) {
                throw new IllegalStateException();
            }
        }
    }

    static final class Derived extends Base {
        final long wide;

        Derived(int number) {
            this(number % 2 == 0 ? new StringBuilder(number > 3 ? "a" : "b") : null, number, 1.5);
        }

        Derived(Object name, int number, double unused) {
            super(name, checked(number));
            wide = number;
        }
    }

    interface Shape {
        default int sides() {
            return Shape.corners();
        }

        static int corners() {
            return 4;
        }
    }

    static final Object LOCK = new Object();
    static final int START = start();

    static int start() {
        return 1;
    }

    static int checked(int number) {
        if (number % 5 == 1) {
            throw new IllegalArgumentException();
        }
        return number;
    }

    static int fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    static int dense(int n) {
        switch (n % 4) {
            case 0: return 3;
            case 1: return 5;
            case 2: break;
            default: return 7;
        }
        switch (n * 1000 % 7000) {
            case 0: return 11;
            case 3000: return 13;
            default: return 17;
        }
    }

    static int loopsToItsStart(int n) {
        do {
            n -= 3;
        } while (n % 7 != 0);
        return n;
    }

    static synchronized void thrower(int depth) {
        synchronized (LOCK) {
            if (depth == 0) {
                throw new ArithmeticException();
            }
            thrower(depth - 1);
        }
    }

    static int recovered() {
        return 1;
    }

    static long round(int n) {
        long sum = dense(n) + loopsToItsStart(n);
        try {
            sum += new Derived(n).wide;
        } catch (RuntimeException refused) {
            sum += recovered();
        }
        try {
            thrower(2);
        } catch (ArithmeticException expected) {
            sum += recovered();
        } finally {
            sum++;
        }
        IntUnaryOperator lambda = x -> x + n;
        return sum + lambda.applyAsInt(2) + new Shape() {}.sides();
    }

    static long rounds(int count) {
        long sum = START + fib(10);
        for (int n = 0; n < count; n++) {
            sum += round(n);
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        int count = Integer.parseInt(args[0]);
        Thread other = new Thread(() -> rounds(count), "other");
        other.start();
        long sum = rounds(count);
        other.join();
        System.out.println(sum);
    }
}
