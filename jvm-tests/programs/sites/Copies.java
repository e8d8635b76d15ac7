import java.util.Arrays;

/** Allocates ARG objects in each of the ways that bytecode alone does not show, or shows twice. */
public class Copies {
    static class Plain implements Cloneable {
        Object copy() throws CloneNotSupportedException {
            return clone();
        }
    }

    static class Overriding extends Plain {
        @Override
        protected Object clone() throws CloneNotSupportedException {
            return super.clone();
        }
    }

    static final class Again extends Overriding {
        @Override
        protected Object clone() throws CloneNotSupportedException {
            return super.clone();
        }
    }

    static final class Link extends Plain {
        final Link next;

        Link() {
            this(new Link(null));
        }

        Link(Link next) {
            this.next = next;
        }
    }

    static volatile Object last;

    static void clones(Plain plain, Plain again, double[] array) throws Exception {
        last = plain.copy();
        last = again.copy();
        last = array.clone();
    }

    static void copies(Link[] links) {
        last = Arrays.copyOf(links, 3);
        last = Arrays.copyOfRange(links, 0, 1);
    }

    static void chain() {
        last = new Link();
    }

    static void concatenate(String text) {
        last = new StringBuilder().append(text).append(text).toString();
    }

    public static void main(String[] args) throws Exception {
        Plain plain = new Plain();
        Plain again = new Again();
        double[] array = new double[2];
        Link[] links = new Link[2];
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            clones(plain, again, array);
            copies(links);
            chain();
            concatenate(args[0]);
        }
    }
}
