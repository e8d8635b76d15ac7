import java.lang.ref.WeakReference;
import java.lang.reflect.Array;

/** Says of each kind of new object whether it is collected while the method that made it still runs. */
public class Dropped implements Cloneable {
    static Object made;

    static void drop(String kind) {
        WeakReference<Object> watched = new WeakReference<>(made);
        made = null;
        System.gc();
        System.out.println(kind + (watched.get() == null ? " is gone" : " stays"));
    }

    void make(int[] original) throws CloneNotSupportedException {
        made = new long[8];
        drop("a primitive array");
        made = new Object[8];
        drop("an array of objects");
        made = new byte[2][2];
        drop("a nested array");
        made = Array.newInstance(String.class, 8);
        drop("an array by reflection");
        made = original.clone();
        drop("an array's clone");
        made = super.clone();
        drop("a clone by the superclass");
        made = clone();
        drop("a clone");
        made = new Dropped();
        drop("an instance");
    }

    public static void main(String[] args) throws Exception {
        new Dropped().make(new int[8]);
    }
}
