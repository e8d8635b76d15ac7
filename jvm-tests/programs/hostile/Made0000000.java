/** The class that {@link Variety} copies under many names. */
public class Made0000000 {
    public Made0000000() {
        Variety.sink = new Variety.Item();
    }
}
