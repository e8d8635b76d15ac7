import java.util.Scanner;
import org.apache.spark.sql.SparkSession;

/**
 * Runs an application and prints its time: {@code Paired MASTER ROUNDS [PROFILES]}. The plugin is on if there is a folder
 * for profiles. If that is -, it runs one application for each line of stdin, which has the folder or is empty.
 */
public class Paired {
    static final String[] QUERIES = {
        "select k, count(*), max(s) from (select id % 50000 k, cast(id as string) s from range(0, 2000000, 1, 4)) group by k",
        "select /*+ merge(a) */ sum(a.id + b.id) from range(0, 4000000, 1, 4) a join range(0, 4000000, 1, 4) b on a.id = b.id * 2",
        "select sum(length(regexp_replace(sha2(cast(id as string), 256), '[a-f]+', '-'))) from range(0, 600000, 1, 4)",
    };

    static void application(String master, int rounds, String profiles) {
        long start = System.nanoTime();
        SparkSession spark = SparkSession.builder().master(master).config("spark.ui.enabled", false)
                .config("spark.sql.shuffle.partitions", 8).config("spark.hprofrs.dir", profiles)
                .config("spark.plugins", profiles.isEmpty() ? "" : "hprofrs.SparkPlugin").getOrCreate();
        for (int round = 0; round < rounds; round++) {
            for (String query : QUERIES) spark.sql(query).write().format("noop").mode("overwrite").save();
        }
        spark.stop();
        // An executor's CPU time counts as ours only once it has been reaped.
        ProcessHandle.current().children().forEach(child -> child.onExit().join());
        System.out.println("seconds=" + (System.nanoTime() - start) / 1e9);
    }

    public static void main(String[] args) {
        int rounds = Integer.parseInt(args[1]);
        String profiles = args.length > 2 ? args[2] : "";
        if (!profiles.equals("-")) {
            application(args[0], rounds, profiles);
            return;
        }
        for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
            application(args[0], rounds, lines.nextLine());
        }
    }
}
