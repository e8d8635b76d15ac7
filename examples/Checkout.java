import java.util.Arrays;
import java.util.Random;

/** Prices made-up baskets. With the argument "new" it has a change that looks harmless. */
public class Checkout {
    static int dearest(int[] prices) {
        int most = 0;
        for (int price : prices) {
            most = Math.max(most, price);
        }
        return most;
    }

    static int dearestBySorting(int[] prices) {
        int[] sorted = prices.clone();
        Arrays.sort(sorted);
        return sorted[sorted.length - 1];
    }

    public static void main(String[] args) {
        boolean isNew = args.length > 0 && args[0].equals("new");
        Random random = new Random(1);
        int[] prices = new int[200];
        long total = 0;
        for (int basket = 0; basket < 100_000; basket++) {
            Arrays.setAll(prices, item -> random.nextInt(10_000));
            total += isNew ? dearestBySorting(prices) : dearest(prices);
        }
        System.out.println(total);
    }
}
