import java.io.File;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.api.java.UDF2;
import org.apache.spark.sql.types.DataTypes;

/** Queries whose costs are known. Each argument names a method to run, all in one session. */
public class Queries {
    static final String HOME = new File("").getAbsolutePath();
    static volatile Object sink;

    static long burn(long millis) {
        long x = 1;
        for (long end = MyApp.cpuMillis() + millis; MyApp.cpuMillis() < end; ) {
            for (int i = 0; i < 500_000; i++) x = x * 31 + (x >>> 7);
        }
        return x | 1;
    }

    static long allocate(int megabytes) {
        for (int i = 0; i < megabytes * 16; i++) sink = new byte[64 << 10];
        return 1;
    }

    /** Makes a file, and waits for another. */
    static long meet(String own, String other) throws Exception {
        new File(own).createNewFile();
        while (!new File(other).exists()) Thread.sleep(20);
        return 1;
    }

    static long beforeKill() {
        return burn(500);
    }

    /** The first attempt kills its executor as soon as a profile in the folder shows what it did. */
    static long die(File folder) throws Exception {
        if (TaskContext.get().attemptNumber() == 0) {
            beforeKill();
            String name = "executor-" + SparkEnv.get().executorId() + "-";
            while (!has(new File(folder, SparkEnv.get().conf().getAppId()), name, "beforeKill")) Thread.sleep(200);
            kill();
        }
        return 1;
    }

    static void kill() throws Exception {
        new ProcessBuilder("sh", "-c", "kill -KILL " + ProcessHandle.current().pid()).start();
        Thread.sleep(Long.MAX_VALUE);
    }

    static boolean has(File folder, String name, String text) throws Exception {
        File[] files = folder.listFiles((parent, each) -> each.startsWith(name));
        for (File file : files == null ? new File[0] : files) {
            if (new String(Files.readAllBytes(file.toPath()), StandardCharsets.ISO_8859_1).contains(text)) return true;
        }
        return false;
    }

    /** Works until the time of its death, which it leaves in a file. */
    static long dieAtWork(String file) throws Exception {
        if (TaskContext.get().attemptNumber() == 0) {
            for (long end = System.currentTimeMillis() + 15_000; System.currentTimeMillis() < end; Thread.sleep(2000)) beforeKill();
            Files.writeString(new File(file).toPath(), Long.toString(System.currentTimeMillis()));
            kill();
        }
        return 1;
    }

    static void run(SparkSession spark, String description, String sql) {
        spark.sparkContext().setJobDescription(description);
        System.out.println(description + "=" + spark.sql(sql).collectAsList().size());
    }

    /** Both have a generated class 1, and neither works before the other has begun. */
    static void atOnce(SparkSession spark) {
        String[] meetings = {"meet('" + HOME + "/a', '" + HOME + "/b')", "meet('" + HOME + "/b', '" + HOME + "/a')"};
        CompletableFuture<?> other = CompletableFuture.runAsync(() -> run(spark, null,
                "select burn(" + meetings[1] + " + id, 600) + allocate(400), 'hunter2' from range(0, 2, 1, 2)"
                        + " where cast(id as string) != 'hunter2'"));
        run(spark, "two branches", "select id from range(0, 2, 1, 2) where burn(" + meetings[0] + " + id, 900) != 0"
                + " union all select burn(id, 300) from range(0, 2, 1, 2)");
        other.join();
    }

    static void skewedJoin(SparkSession spark) {
        run(spark, "skewed join", "select /*+ merge(a) */ sum(w + v) from"
                + " (select if(id % 20 = 0, id div 20, 0) k, id w from range(0, 3000000, 1, 2)) a"
                + " join (select id k, id * 2 v from range(0, 150000, 1, 1)) b on a.k = b.k");
    }

    /** Each is an application by itself, in local mode. Only the last has good settings. */
    static void settings() {
        String[][] settings = {
            {"dir", ""}, {"dir", "nowhere://store/profiles"}, {"dir", "app.jar/profiles"}, {"options", "cpu=fast"},
            {"options", "heap=dump"}, {"dirs", "x"}, {"exitTimeout", "soon"}, {"options", "cpu=samples"},
        };
        for (String[] setting : settings) {
            SparkConf conf = new SparkConf().setMaster("local").setAppName("settings").set("spark.hprofrs.dir", "local");
            try (JavaSparkContext spark = new JavaSparkContext(conf.set("spark.hprofrs." + setting[0], setting[1]))) {
                long millis = setting[1].equals("cpu=samples") ? 400 : 0;
                System.out.println("ran=" + spark.parallelize(Arrays.asList(1), 1).map(one -> burn(millis)).count());
            }
        }
    }

    public static void main(String[] args) throws Exception {
        String home = HOME;
        SparkSession spark = SparkSession.builder().appName("queries").config("spark.sql.shuffle.partitions", 8).getOrCreate();
        System.out.println("application=" + spark.sparkContext().applicationId());
        spark.udf().register("burn", (UDF2<Long, Integer, Long>) (id, millis) -> burn(millis), DataTypes.LongType);
        spark.udf().register("allocate", (UDF1<Integer, Long>) Queries::allocate, DataTypes.LongType);
        spark.udf().register("meet", (UDF2<String, String, Long>) Queries::meet, DataTypes.LongType);
        spark.udf().register("die", (UDF1<Long, Long>) id -> die(new File(home, "profiles")), DataTypes.LongType);
        spark.udf().register("dieAtWork", (UDF1<Long, Long>) id -> dieAtWork(home + "/killed"), DataTypes.LongType);
        for (String step : args) {
            switch (step) {
                case "atOnce": atOnce(spark); break;
                case "skewedJoin": skewedJoin(spark); break;
                case "die": case "dieAtWork": run(spark, "doomed", "select " + step + "(id) from range(0, 1, 1, 1)"); break;
                case "settings": spark.stop(); settings(); break;
                default: run(spark, step, "select burn(id, 500) from range(0, 2, 1, 2)");
            }
        }
        spark.stop();
        System.out.println("stopped");
    }
}
