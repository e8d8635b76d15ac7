import org.apache.spark.sql.SparkSession;

/** Arguments: the master, the folder for profiles, rounds of queries, and for each application y or n for the plugin. */
public class Paired {
    static final String[] QUERIES = {
        "select k, count(*), max(s) from (select id % 50000 k, cast(id as string) s from range(0, 2000000, 1, 4)) group by k",
        "select /*+ merge(a) */ sum(a.id + b.id) from range(0, 4000000, 1, 4) a join range(0, 4000000, 1, 4) b on a.id = b.id * 2",
        "select sum(length(regexp_replace(sha2(cast(id as string), 256), '[a-f]+', '-'))) from range(0, 600000, 1, 4)",
    };

    public static void main(String[] args) {
        for (int at = 3; at < args.length; at++) {
            long start = System.nanoTime();
            SparkSession spark = SparkSession.builder().master(args[0]).config("spark.ui.enabled", false)
                    .config("spark.sql.shuffle.partitions", 8).config("spark.hprofrs.dir", args[1])
                    .config("spark.plugins", args[at].equals("y") ? "hprofrs.SparkPlugin" : "").getOrCreate();
            for (int round = Integer.parseInt(args[2]); round > 0; round--) {
                for (String query : QUERIES) spark.sql(query).write().format("noop").mode("overwrite").save();
            }
            spark.stop();
            System.out.println("seconds" + (at - 3) + "=" + (System.nanoTime() - start) / 1e9);
        }
    }
}
