import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;

/**
 * Fills a heap with maps, lists, strings, buffers and references across them, and dumps it to the file that
 * is its first argument, with about as many GB as its second. Each of five owners is the only static of a class of its own.
 */
public class Shop {
    static class Product { String name; double price; }
    static class Customer { String name; Customer referrer; final List<Order> orders = new ArrayList<>(); }
    static class Order { Customer customer; Product product; long time; int quantity; }
    static class Event { String text; Product product; }

    static class Customers { static final Map<Long, Customer> ALL = new HashMap<>(); }
    static class Pages { static final Map<String, byte[]> ALL = new LinkedHashMap<>(); }
    static class Events { static final List<Event> ALL = new LinkedList<>(); }
    static class Prices { static final Map<Integer, double[]> ALL = new TreeMap<>(); }
    static class Images { static final List<int[]> ALL = new ArrayList<>(); }

    static void fill(Random random, double scale) {
        Product[] products = new Product[100000];
        for (int n = 0; n < products.length; n++) {
            products[n] = new Product();
            products[n].name = "product " + n;
        }
        for (long id = 0; id < 1900000 * scale; id++) {
            Customer customer = new Customer();
            customer.name = "customer number " + id;
            customer.referrer = Customers.ALL.get((long) (random.nextDouble() * id));
            for (int n = random.nextInt(7); n > 0; n--) {
                Order order = new Order();
                order.customer = customer;
                order.product = products[random.nextInt(products.length)];
                customer.orders.add(order);
            }
            Customers.ALL.put(id, customer);
        }
        for (int n = 0; n < 380000 * scale; n++) {
            byte[] page = new byte[random.nextInt(2000)];
            random.nextBytes(page);
            Pages.ALL.put("/pages/" + n, page);
        }
        for (int n = 0; n < 1500000 * scale; n++) {
            Event event = new Event();
            event.text = "event " + n + " happened at " + random.nextLong();
            event.product = products[random.nextInt(products.length)];
            Events.ALL.add(event);
        }
        for (int n = 0; n < 1000000 * scale; n++) Prices.ALL.put(n, new double[random.nextInt(16)]);
        for (int n = 0; n < 100 * scale; n++) Images.ALL.add(new int[250000]);
    }

    public static void main(String[] args) throws Exception {
        fill(new Random(1), Double.parseDouble(args[1]) / 2);
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap(args[0], true);
    }
}
