/** Calls two methods through every one of their 2 to the power of ARG orders, so that no two stacks are alike. */
public class Branching {
    static void left(int depth) {
        if (depth > 1) {
            left(depth - 1);
            right(depth - 1);
        }
    }

    static void right(int depth) {
        if (depth > 1) {
            left(depth - 1);
            right(depth - 1);
        }
    }

    public static void main(String[] args) {
        left(Integer.parseInt(args[0]));
        right(Integer.parseInt(args[0]));
    }
}
