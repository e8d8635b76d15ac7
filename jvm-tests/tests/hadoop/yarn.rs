//! Jobs on a mini cluster with log aggregation. It is slow to start, so each test runs several.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use hprofrs_test_support::{Finished, Running, finish};

use crate::checks::{assert_extracted, assert_says, files_below, group, hottest, printed, report};
use crate::site::{Site, recipe};
use crate::spark::assert_stages_differ;

#[test]
fn jobs_are_profiled_and_collected_as_the_manual_says() {
    let Some(site) = Site::new() else { return };
    let mut cluster = Cluster::start(&site);
    a_task_that_outgrows_its_container(&mut cluster);
    every_task_and_a_killed_attempt(&mut cluster);
    hadoops_default_parameters(&mut cluster);
}

#[test]
#[ignore = "scripts/check-clusters runs it"]
fn the_rarer_recipes_work_too() {
    let Some(site) = Site::new() else { return };
    let mut cluster = Cluster::start(&site);
    the_bare_library_name(&mut cluster);
    the_application_master(&mut cluster);
    spark_executors(&mut cluster);
}

fn every_task_and_a_killed_attempt(cluster: &mut Cluster<'_>) {
    let job = cluster.run("all", &recipe("MapReduce"), &["work", "hang"]);
    // Two maps, the killed attempt and the reducer. The application master has none.
    assert_eq!(job.profiles.len(), 4);
    let collected = job.shell(&recipe("Collecting")).succeeded();
    assert_says(&collected, "1 of 5 containers had no profile");
    assert_extracted(&job.folder.join("profiles"), &job.profiles, "hprof");
    assert!(fs::read_to_string(job.folder.join("job.html")).unwrap().starts_with("<!"));

    let log = job.folder.join("job.log");
    let whole = report(&log, &[]);
    assert_eq!(hottest(&whole), "MyJob.hotInMap");
    assert!(!whole["sites"].as_array().unwrap().is_empty());
    let killed = printed(&job.client.stdout, "killed");
    assert_eq!(hottest(&report(&log, &["--task", killed])), "MyJob.hotUntilKilled");
    assert_eq!(hottest(group(&whole, "map")), "MyJob.hotInMap");
    assert_eq!(hottest(group(&whole, "reduce")), "MyJob.hotInReduce");
    for task in whole["runs"].as_array().unwrap() {
        assert!(
            job.profiles
                .iter()
                .any(|path| path.parent().unwrap().ends_with(task["facts"]["container"].as_str().unwrap()))
        );
        assert!(
            task["cpu_ms"].as_f64().unwrap() > 1000.0 && task["peak_resident_bytes"].as_u64().unwrap() > 0,
            "{task}"
        );
        assert_eq!(task["memory"]["limit_bytes"], 512 << 20);
    }

    // Every other form of the same logs, and all of them together, where each profile counts once.
    let script = r#"yarn logs -applicationId "$APP" -log_files profile.out -out split
        hprofrs extract split -o from-split
        hprofrs extract "$AGGREGATED" -o from-aggregated
        hprofrs extract $LOCAL -o from-local
        hprofrs extract job.log split "$AGGREGATED" $LOCAL -o from-all"#;
    job.shell(script).succeeded();
    for folder in ["from-split", "from-aggregated", "from-local", "from-all"] {
        assert_extracted(&job.folder.join(folder), &job.profiles, "hprof");
    }
    let twice = report(&log, &[job.aggregated.to_str().unwrap()]);
    assert_eq!(twice["cpu"]["samples"], whole["cpu"]["samples"]);

    let cut =
        job.shell(r#"yarn logs -applicationId "$APP" -size 3000 2>&1 | hprofrs check -"#).exited_with(1);
    assert_eq!(cut.stdout.matches("only 3000 of").count(), 4, "{}", cut.stdout);
    assert_says(&cut, "cut by `yarn logs -size`");
}

fn a_task_that_outgrows_its_container(cluster: &mut Cluster<'_>) {
    let job = cluster.run("leak", &recipe("MapReduce").replace("heap=sites", "heap=native"), &["leak"]);
    let report = job.shell(r#"yarn logs -applicationId "$APP" | hprofrs report -"#).succeeded().stdout;
    let findings =
        Vec::from_iter(report.lines().filter(|line| line.starts_with("* ") && !line.contains("CPU quota")));
    let words = [
        "_m_000000_0: ",
        " of 512.00 MiB. Native memory grew by ",
        "held from Deflater.<init>, called at MyJob.leakUntilKilled(MyJob.java:53)",
    ];
    assert!(findings.len() == 1 && words.iter().all(|word| findings[0].contains(word)), "{report}");
}

fn the_bare_library_name(cluster: &mut Cluster<'_>) {
    let bare = recipe("MapReduce").replace("-agentpath:./", "-agentpath:");
    assert!(bare.contains("-agentpath:libhprofrs.so="));
    let job = cluster.run("bare", &bare, &["work"]);
    assert_eq!(job.profiles.len(), 2);
    assert_eq!(hottest(&report(&job.collect("hprof"), &[])), "MyJob.hotInMap");
}

fn hadoops_default_parameters(cluster: &mut Cluster<'_>) {
    let job = cluster.run("default", &recipe("With Hadoop's default parameters"), &["work"]);
    assert_eq!(job.profiles.len(), 2);
    let report = report(&job.collect("txt"), &[]);
    assert_eq!(hottest(&report), "MyJob.hotInMap");
    assert!(!report["sites"].as_array().unwrap().is_empty());
}

/// An uber job, whose tasks give the master a known hot method.
fn the_application_master(cluster: &mut Cluster<'_>) {
    let uber = recipe("The application master")
        .replace("input output", "-Dmapreduce.job.ubertask.enable=true input output");
    let job = cluster.run("master", &uber, &["work"]);
    assert_eq!(job.profiles.len(), 1);
    assert_eq!(hottest(&report(&job.collect("hprof"), &[])), "MyJob.hotInMap");
}

fn spark_executors(cluster: &mut Cluster<'_>) {
    cluster.site.build("spark", "app.jar");
    let job =
        cluster.run("stages", &format!("cp ../app.jar .\n{}", recipe("Without the plugin, on YARN")), &[]);
    assert_eq!(job.profiles.len(), 2);
    let log = job.collect("hprof");
    assert_stages_differ(&log);
    // The heap, and the least overhead.
    assert_eq!(report(&log, &[])["runs"][0]["memory"]["limit_bytes"], (512 + 384) << 20);
}

pub struct Cluster<'a> {
    site: &'a Site,
    process: Running,
    log_folders: Vec<PathBuf>,
}

/// An application that has ended, and whose logs are aggregated.
struct Job<'a> {
    site: &'a Site,
    folder: PathBuf,
    client: Finished,
    application: String,
    aggregated: PathBuf,
    local_folders: Vec<PathBuf>,
    /// As the tasks wrote them.
    profiles: Vec<PathBuf>,
}

impl<'a> Cluster<'a> {
    pub fn start(site: &'a Site) -> Self {
        site.build("hadoop", "job.jar");
        let script = r#"client --add-opens=java.base/java.lang=ALL-UNNAMED \
            -cp "$HADOOP_CONF_DIR:$PWD/job.jar:$HADOOP_JARS/*" MiniCluster"#;
        let mut process =
            Running::start(&mut site.shell(&site.path(""), script)).allow(Duration::from_secs(600));
        process.wait_for_output("ready");
        let log_folders = printed(&process.stdout(), "logs").split(',').map(PathBuf::from).collect();
        Self { site, process, log_folders }
    }

    /// Runs a recipe in a new folder, with one input file, and so one map, for each line.
    fn run(&mut self, name: &str, recipe: &str, lines: &[&str]) -> Job<'a> {
        let (site, folder) = (self.site, self.site.path(name));
        fs::create_dir_all(folder.join("input")).unwrap();
        fs::copy(site.path("job.jar"), folder.join("job.jar")).unwrap();
        for line in lines {
            fs::write(folder.join("input").join(line), line).unwrap();
        }
        let client = site.run(&folder, recipe);
        let application = printed(&client.stdout, "application").to_owned();
        let uploaded = || {
            let mut files = files_below(&site.path("aggregated")).into_iter();
            files.find(|file| file.parent().unwrap().ends_with(&application) && file.extension().is_none())
        };
        self.process.wait_until("the aggregated logs", |_| uploaded().is_some());
        let aggregated = uploaded().unwrap();
        let mut local_folders: Vec<PathBuf> =
            self.log_folders.iter().map(|root| root.join(&application)).collect();
        local_folders.retain(|folder| folder.is_dir());
        let logs = local_folders.iter().flat_map(|folder| files_below(folder));
        let profiles = logs.filter(|log| log.ends_with("profile.out")).collect();
        Job { site, folder, client, application, aggregated, local_folders, profiles }
    }
}

impl Job<'_> {
    fn shell(&self, script: &str) -> Finished {
        let local: Vec<_> = self.local_folders.iter().map(|folder| folder.to_string_lossy()).collect();
        let mut shell = self.site.shell(&self.folder, script);
        finish(
            shell
                .env("APP", &self.application)
                .env("AGGREGATED", &self.aggregated)
                .env("LOCAL", local.join(" ")),
        )
    }

    /// Fetches the logs into a file, and sees that they give back what the tasks wrote.
    fn collect(&self, extension: &str) -> PathBuf {
        self.shell(r#"yarn logs -applicationId "$APP" 2>&1 | tee job.log | hprofrs extract - -o profiles"#)
            .succeeded();
        assert_extracted(&self.folder.join("profiles"), &self.profiles, extension);
        self.folder.join("job.log")
    }
}
