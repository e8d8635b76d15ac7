import java.util.Arrays;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/** For each master among its arguments, an application that waits between two jobs until it is told to go on. */
public class Paused {
    public static void main(String[] masters) throws Exception {
        for (String master : masters) {
            try (JavaSparkContext spark = new JavaSparkContext(new SparkConf().setMaster(master).setAppName("paused"))) {
                spark.parallelize(Arrays.asList(1), 1).count();
                System.out.println("paused " + master);
                System.in.read();
                System.out.println("after=" + spark.parallelize(Arrays.asList(1, 2), 2).count());
            }
        }
    }
}
