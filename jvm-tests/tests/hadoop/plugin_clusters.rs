//! The plugin with YARN, HDFS, S3 and PySpark 3.5. They take minutes, so only `scripts/check-clusters` runs them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hprofrs_test_support::{Running, finish, hotspot, tools_dir};

use crate::checks::{files_below, group, hottest, printed, report};
use crate::plugin::{
    assert_no_secret, assert_skewed, assert_told_apart, killed, list, operators, query, spent, start, submit,
};
use crate::site::Site;
use crate::yarn::Cluster;

struct Hdfs<'a> {
    site: &'a Site,
    process: Running,
    uri: String,
}

impl<'a> Hdfs<'a> {
    fn start(site: &'a Site) -> Self {
        site.build("hadoop", "hdfs.jar");
        let script = r#"client --add-opens=java.base/java.lang=ALL-UNNAMED \
            -cp "$HADOOP_CONF_DIR:$PWD/hdfs.jar:$HADOOP_JARS/*" MiniHdfs"#;
        let mut process = start(site, script);
        process.wait_for_output("ready");
        let uri = format!("{}/profiles", printed(&process.stdout(), "uri"));
        Self { site, process, uri }
    }

    fn signal(&self, name: &str) {
        self.site
            .run(&self.site.path(""), &format!("kill -{name} {}", printed(&self.process.stdout(), "pid")));
    }

    fn fetch(&self, name: &str) -> PathBuf {
        let script = format!(
            r#"client -cp "$HADOOP_CONF_DIR:$HADOOP_JARS/*" org.apache.hadoop.fs.FsShell -get {} {name}"#,
            self.uri
        );
        self.site.run(&self.site.path(""), &script);
        self.site.path(name)
    }
}

#[test]
#[ignore = "scripts/check-clusters runs it"]
fn on_yarn_with_hdfs_a_killed_executor_leaves_a_recent_profile() {
    let Some(site) = Site::new() else { return };
    let (_yarn, hdfs) = (Cluster::start(&site), Hdfs::start(&site));
    site.build("spark", "app.jar");
    let rest = "--master yarn --executor-cores 3 --executor-memory 700m --conf spark.executor.memoryOverhead=128m \
                --class Queries app.jar atOnce skewedJoin dieAtWork last";
    let finished = start(&site, &submit(&site, &hdfs.uri, rest)).wait().succeeded();
    let folder = hdfs.fetch("fetched").join(printed(&finished.stdout, "application"));
    site.keep(&folder, "yarn");
    assert_no_secret(&folder);
    let whole = report(&folder, &[]);
    assert_told_apart(&whole);
    assert_skewed(&whole);
    // YARN ends the containers right after the last query.
    assert!(query(&whole, "last")["cpu_ms"].as_f64().unwrap() > 850.0);

    let killed_ms: u64 = fs::read_to_string(site.path("killed")).unwrap().parse().unwrap();
    let run = killed(&site, &folder);
    let age_ms =
        killed_ms.saturating_sub(run["start_ms"].as_u64().unwrap() + run["elapsed_ms"].as_u64().unwrap());
    println!("the killed executor's profile was {age_ms} ms old");
    assert!(age_ms <= 10_000);
}

/// A stopped process takes connections and never answers, which is the worst that a store can do.
#[test]
#[ignore = "scripts/check-clusters runs it"]
fn a_store_that_hangs_or_goes_away_stalls_no_task_and_no_exit() {
    let Some(site) = Site::new() else { return };
    let hdfs = Hdfs::start(&site);
    site.build("spark", "app.jar");
    let rest = "--conf spark.hprofrs.exitTimeout=5s --conf spark.cores.max=1 --class Paused app.jar \
                'local-cluster[1,1,512]' local";
    let mut job = start(&site, &submit(&site, &hdfs.uri, rest));
    job.wait_for_output("paused local-cluster");
    hdfs.signal("STOP");
    job.send_line("");
    job.wait_for_output("paused local\n");
    let hung_until = job.stderr().rfind("the profiles go to").unwrap();
    hdfs.signal("KILL");
    job.wait_until("a warning", |job| job.stderr()[hung_until..].contains("hprofrs: cannot write to"));
    let finished = job.wait().succeeded();
    assert_eq!(finished.stdout.matches("after=2").count(), 2);
    // What the store did not take is still to be had, on the driver and on the executor.
    let left = Vec::from_iter(
        finished.stderr.split(", and is left in ").skip(1).map(|rest| rest.lines().next().unwrap()),
    );
    assert_eq!(left.len(), 2, "{}", finished.stderr);
    let role = |folder: &Path| report(folder, &[])["runs"][0]["role"].clone();
    assert_eq!(role(left[1].as_ref()), "driver");
    left.iter().for_each(|folder| _ = fs::remove_dir_all(folder));
    assert_eq!(role(&site.path("spark/work")), "executor");
}

/// Spark 3.5 with Scala 2.12, by its own `spark-submit`, on this JDK.
fn with_pyspark(site: &Site, jdk: u32, script: &str) -> Option<hprofrs_test_support::Finished> {
    let (home, java) = (tools_dir().join("pyspark/pyspark"), fs::canonicalize(&hotspot(jdk)?.home).unwrap());
    fs::copy(crate::site::programs("spark").join("app.py"), site.path("app.py")).unwrap();
    let script = format!(
        "export SPARK_HOME='{}' JAVA_HOME='{}' SPARK_SCALA_VERSION=2.12 SPARK_CONF_DIR=$PWD/spark/conf
        export SPARK_SUBMIT_OPTS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'; unset HADOOP_CONF_DIR
        spark-submit() {{ bash \"$SPARK_HOME/bin/spark-submit\" \"$@\"; }}\n{script}",
        home.display(),
        java.display()
    );
    Some(start(site, &script).wait().succeeded())
}

#[test]
#[ignore = "scripts/check-clusters runs it"]
fn pyspark_3_on_java_8_has_subqueries_caches_replans_and_a_last_moment() {
    let Some(site) = Site::new() else { return };
    let script = submit(&site, "profiles", "--master 'local-cluster[1,2,512]' app.py");
    let Some(_) = with_pyspark(&site, 8, &script) else { return };
    site.keep(&site.path("profiles"), "pyspark");
    assert_no_secret(&site.path("profiles"));
    let whole = report(&site.path("profiles"), &[]);

    // The hashing runs on the thread that feeds the Python worker.
    let python = query(&whole, "python");
    assert!(
        python["cpu_ms"].as_f64().unwrap() > 1000.0 && spent(python, "Python", "waiting_ms") > 200.0,
        "{python}"
    );
    let subquery = query(&whole, "subquery");
    let from = operators(subquery).iter().position(|it| it["name"] == "Subquery").unwrap();
    let within = operators(subquery)[from + 1..]
        .iter()
        .take_while(|it| it["depth"].as_u64() > operators(subquery)[from]["depth"].as_u64());
    let share =
        within.map(|it| it["cpu_ms"].as_f64().unwrap()).sum::<f64>() / subquery["cpu_ms"].as_f64().unwrap();
    assert!(share > 0.7, "{subquery}");
    let roots = operators(query(&whole, "replanned")).iter().filter(|operator| operator["depth"] == 0);
    assert!(roots.count() > 1, "{}", query(&whole, "replanned"));
    assert!(spent(query(&whole, "cached"), "Aggregate", "cpu_ms") > 0.0);
    // SIGTERM came long before the next round of sending.
    let first = list(&whole["runs"]).iter().find(|run| run["name"] == "executor 0").unwrap();
    assert_eq!(first["state"], "finished");
    query(&report(&site.path("profiles"), &["--task", "executor 0"]), "terminated");
}

#[test]
#[ignore = "scripts/check-clusters runs it"]
fn profiles_reach_an_s3_store() {
    let Some(site) = Site::new() else { return };
    let identity = r#"{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
        "credentials": [{"accessKey": "test", "secretKey": "testtest"}]}]}"#;
    fs::write(site.path("s3.json"), identity).unwrap();
    let script = format!(
        "mkdir weed; exec '{}' server -dir=weed -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
         -master.volumeSizeLimitMB=64 -s3 -s3.ip.bind=127.0.0.1 -s3.config=s3.json",
        tools_dir().join("seaweedfs/bin/weed").display()
    );
    let mut store = start(&site, &script);
    let s3 = |request: &str| {
        let script =
            format!("curl -sf --noproxy '*' --aws-sigv4 aws:amz:us-east-1:s3 -u test:testtest {request}");
        finish(&mut site.shell(&site.path(""), &script))
    };
    store.wait_until("a bucket", |_| {
        std::thread::sleep(Duration::from_millis(500));
        s3("-X PUT http://127.0.0.1:8333/bucket").code == 0
    });

    let settings = [
        "endpoint=http://127.0.0.1:8333",
        "endpoint.region=us-east-1",
        "path.style.access=true",
        "access.key=test",
        "secret.key=testtest",
        "aws.credentials.provider=org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    ];
    let settings = settings.map(|setting| format!("--conf spark.hadoop.fs.s3a.{setting}")).join(" ");
    let jars = format!("'{}/*'", tools_dir().join("s3a/jars").display());
    site.build("spark", "app.jar");
    let rest = format!("{settings} --driver-class-path {jars} --master 'local[4]' --class MyApp app.jar");
    let Some(finished) = with_pyspark(&site, 17, &submit(&site, "s3a://bucket/profiles", &rest)) else {
        return;
    };
    assert!(!finished.stderr.contains("hprofrs: cannot"), "{}", finished.stderr);

    let listing = s3("'http://127.0.0.1:8333/bucket?list-type=2'").succeeded().stdout;
    let keys = listing.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0);
    for key in keys.filter(|key| !key.ends_with('/')) {
        s3(&format!("--create-dirs -o {key} http://127.0.0.1:8333/bucket/{key}")).succeeded();
    }
    assert_eq!(files_below(&site.path("profiles")).len(), 1);
    let whole = report(&site.path("profiles"), &[]);
    assert!(list(&whole["runs"]).iter().all(|run| run["state"] == "finished"));
    assert_eq!(hottest(group(&whole, "stage 1")), "MyApp.hotAfterShuffle");
}
