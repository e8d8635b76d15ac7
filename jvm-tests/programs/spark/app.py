#!/usr/bin/env python3
"""A PySpark job with files, a Python function, a cache, a subquery, and an executor that is told to go."""

import importlib
import os
import signal
import time

sql = importlib.import_module("pyspark.sql")
pyspark = importlib.import_module("pyspark")
spark = sql.SparkSession.builder.config("spark.sql.shuffle.partitions", 4).getOrCreate()


def slow(text: str) -> int:
    if text.startswith("0000"):
        time.sleep(0.2)
    return len(text)


def terminate(row: int) -> int:
    """Ends the executor of the first attempt, whose Python daemon is this worker's parent."""
    if pyspark.TaskContext.get().attemptNumber() == 0:
        with open(f"/proc/{os.getppid()}/stat", encoding="ascii") as stat:
            os.kill(int(stat.read().rsplit(")", 1)[1].split()[1]), signal.SIGTERM)
        time.sleep(3600)
    return row


def run(description: str, text: str) -> None:
    spark.sparkContext.setJobDescription(description)
    print(f"{description}={len(spark.sql(text).collect())}")


print(f"application={spark.sparkContext.applicationId}")
spark.udf.register("slow", slow, "long")
spark.udf.register("terminate", terminate, "long")
orders = spark.range(0, 400_000, 1, 2).selectExpr("id % 1000 as customer", "id as price", "'hunter2' as token")
orders.write.mode("overwrite").parquet("orders")
spark.read.parquet("orders").createOrReplaceTempView("orders")
run("python", "select sum(slow(sha2(repeat(cast(price as string), 100), 512))) from orders where token = 'hunter2'")
# Both the query and its subquery have a generated class 1.
hashes = "select avg(crc32(sha2(repeat(cast(price as string), 200), 512))) % 100 from orders"
run("subquery", f"select count(*) from orders where price > ({hashes})")
# One side turns out to be empty, so adaptive execution drops the join and the other side.
run("replanned", "select /*+ merge(a) */ * from orders a join (select id from range(10) where id * id = 2) b on a.price = b.id")
spark.sql("select customer, max(sha2(cast(price as string), 256)) as top from orders group by customer").cache().createOrReplaceTempView("tops")
run("cached", "select count(*) from tops a join tops b on a.top = b.top")
run("terminated", "select terminate(id) from range(0, 1, 1, 1)")
spark.stop()
