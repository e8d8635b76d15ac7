//! The recipes of `docs/hadoop.md` and `docs/spark.md` on real Hadoop and Spark, and the files that Hadoop's own classes write.

mod aggregated;
mod checks;
mod guide;
#[path = "../manual/page.rs"]
mod page;
mod plugin;
mod plugin_clusters;
mod site;
mod spark;
mod two_users;
mod yarn;
