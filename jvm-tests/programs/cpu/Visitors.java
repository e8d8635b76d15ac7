/** Has native threads work briefly, and one more that works and calls Java in turn. ARG is the library. */
public class Visitors {
    static long javaNanos;

    /** Gives the CPU time of all those threads. */
    static native long run();

    static void visit() {
        javaNanos += Cpu.burn(150);
    }

    public static void main(String[] args) {
        System.load(args[0]);
        Cpu.burn(1);
        long all = run();
        Cpu.print("java", javaNanos);
        Cpu.print("native", all - javaNanos);
    }
}
