import org.apache.spark.sql.SparkSession;

/** Three queries on made-up sales. One of them costs far more than it seems to. */
public class Sales {
    static void run(SparkSession spark, String description, String sql) {
        spark.sparkContext().setJobDescription(description);
        spark.sql(sql).collectAsList();
    }

    public static void main(String[] args) {
        SparkSession spark = SparkSession.builder().config("spark.sql.shuffle.partitions", 4).getOrCreate();
        spark.sql("select id % 50 shop, id % 997 price, concat('user', id % 900001, '@example.com') email from range(2000000)")
                .createOrReplaceTempView("sales");
        run(spark, "revenue by shop", "select shop, sum(price) from sales group by shop");
        run(spark, "dearest sales", "select shop, price from sales order by price desc limit 10");
        run(spark, "customers by shop", "select shop, count(distinct email) from sales group by shop");
        spark.stop();
    }
}
