package shop;

import java.util.List;

/** Uses records and sealed types, in a named module. */
public class Shop {
    sealed interface Item permits Book, Pen {
        int cents();
    }

    record Book(String title, int cents) implements Item {
        Book {
            if (cents < 0) {
                throw new IllegalArgumentException(title);
            }
        }
    }

    record Pen(int cents) implements Item {}

    public static void main(String[] args) {
        List<Item> items = List.of(new Book("a", 100), new Book("b", 250), new Pen(5));
        System.out.println(items.stream().mapToInt(Item::cents).sum() + " " + items.get(0));
    }
}
