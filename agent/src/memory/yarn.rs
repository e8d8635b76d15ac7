//! The size of the YARN container that the JVM runs in.
//!
//! YARN does not tell a container its size. MapReduce and Spark leave their settings in its working folder, so the
//! size is worked out from those as they and the scheduler did. Only numbers and switches are taken from the files.

use std::fs;

use hprofrs_model::{Fact, Run, spark_argument};

const MIB: u64 = 1 << 20;

/// Called at load: a MapReduce task soon replaces its `job.xml`. `command` is the main class with its arguments.
pub fn container_bytes(run: &Run, command: &str) -> Option<u64> {
    run.fact(Fact::Container)?;
    size_from(run, command, |path| Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned()))
}

fn size_from(run: &Run, command: &str, read: impl Fn(&str) -> Option<String>) -> Option<u64> {
    let main = run.fact(Fact::Main)?;
    let (asked, hadoop) = if let Some(class) = main.strip_prefix("org.apache.spark.") {
        let role = match class {
            "deploy.yarn.ApplicationMaster" => "driver",
            "deploy.yarn.ExecutorLauncher" => "yarn.am",
            // Other profiles are made by the program, and are in no file.
            _ if spark_argument(command, "--resourceProfileId").is_some_and(|id| id != "0") => return None,
            _ => run.fact(Fact::Executor).map(|_| "executor")?,
        };
        let asked = spark_request(&read("__spark_conf__/__spark_conf__.properties")?, role)?;
        (asked, Xml(read("__spark_conf__/__spark_hadoop_conf__.xml").unwrap_or_default()))
    } else {
        let kind = run.fact(Fact::Attempt).and_then(|attempt| attempt.rsplit('_').nth(2));
        (kind.is_some() || main.ends_with(".MRAppMaster")).then_some(())?;
        let job = Xml(read("job.xml")?);
        (mapreduce_request(&job, kind)?, job)
    };
    // Such a size limits nothing. Where a cgroup enforces it instead, that is read.
    if hadoop.get("yarn.nodemanager.pmem-check-enabled").is_some_and(|it| it.eq_ignore_ascii_case("false")) {
        return None;
    }
    let least = hadoop.number("yarn.scheduler.minimum-allocation-mb", 1024)?;
    let step = match hadoop
        .get("yarn.resourcemanager.scheduler.class")
        .is_some_and(|it| it.ends_with("FairScheduler"))
    {
        true => hadoop.number("yarn.scheduler.increment-allocation-mb", 1024).and_then(|step| {
            hadoop.get("yarn.resource-types.memory-mb.increment-allocation").map_or(Some(step), resource_mib)
        })?,
        false => least,
    };
    asked.max(least).checked_next_multiple_of(step.max(1))?.checked_mul(MIB)
}

/// In MiB. `kind` is the letter in a task attempt's id, and `None` for the application master.
fn mapreduce_request(job: &Xml, kind: Option<&str>) -> Option<u64> {
    let prefix = match kind {
        Some("m") => "mapreduce.map",
        Some(_) => "mapreduce.reduce",
        None => "yarn.app.mapreduce.am",
    };
    let get = |name: &str| job.get(&format!("{prefix}.{name}"));
    if let Some(resource) = get("resource.memory-mb").or(get("resource.memory")) {
        return resource_mib(resource);
    }
    if kind.is_none() {
        return job.number("yarn.app.mapreduce.am.resource.mb", 1536);
    }
    if let size @ 1.. = job.number::<i64>(&format!("{prefix}.memory.mb"), -1)? {
        return Some(size as u64);
    }
    let options = get("java.opts").or(job.get("mapred.child.java.opts")).unwrap_or_default();
    let Some(heap) = options.split_whitespace().rev().find_map(|word| word.strip_prefix("-Xmx")) else {
        return Some(1024);
    };
    Some(((bytes(heap, 1)? / MIB) as f32 / job.number("mapreduce.job.heap.memory-mb.ratio", 0.8f32)?).ceil()
        as u64)
}

/// In MiB.
fn spark_request(properties: &str, role: &str) -> Option<u64> {
    let get = |name: &str| {
        properties.lines().find_map(|line| line.strip_prefix("spark.")?.strip_prefix(name)?.strip_prefix('='))
    };
    let own = |name: &str| get(&format!("{role}.{name}"));
    let mib = |text: Option<&str>, default| text.map_or(Some(default), |text| Some(bytes(text, MIB)? / MIB));
    let heap = mib(own("memory"), if role == "yarn.am" { 512 } else { 1024 })?;
    let share = own("memoryOverheadFactor").map_or(Some(0.1), |factor| factor.trim().parse().ok())?;
    let usual_overhead = mib(own("minMemoryOverhead"), 384)?.max((heap as f64 * share) as u64);
    let overhead =
        mib(own("memoryOverhead").or(get(&format!("yarn.{role}.memoryOverhead"))), usual_overhead)?;
    let executor_has =
        |name| role == "executor" && get(name).is_some_and(|it| it.trim().eq_ignore_ascii_case("true"));
    let off_heap = get("memory.offHeap.size").filter(|_| executor_has("memory.offHeap.enabled"));
    let python = mib(own("pyspark.memory").filter(|_| executor_has("yarn.isPython")), 0)?;
    Some(heap + overhead + off_heap.map_or(Some(0), |size| bytes(size, 1))? / MIB + python)
}

/// Such as `512m` or `2GB`. A bare number counts in `unit`.
fn bytes(text: &str, unit: u64) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (digits, suffix) =
        text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
    let power = ["", "k", "m", "g", "t"].iter().position(|&prefix| prefix == suffix.trim_end_matches('b'))?;
    digits.parse::<u64>().ok()?.checked_mul(if suffix.is_empty() { unit } else { 1 << (10 * power) })
}

/// YARN's own units, where `G` is decimal and `Gi` is binary.
fn resource_mib(text: &str) -> Option<u64> {
    let units = [("Mi", MIB), ("Gi", MIB << 10), ("M", 1_000_000), ("G", 1_000_000_000), ("", MIB)];
    let (number, unit) = units.into_iter().find_map(|(name, unit)| Some((text.strip_suffix(name)?, unit)))?;
    Some(number.trim().parse::<u64>().ok()?.checked_mul(unit)? / MIB)
}

/// As Hadoop's `Configuration` writes itself.
struct Xml(String);

impl Xml {
    fn get(&self, name: &str) -> Option<&str> {
        let property = self.0.split_once(&format!("<name>{name}</name>"))?.1.split_once("</property>")?.0;
        Some(property.split_once("<value>")?.1.split_once("</value>")?.0.trim())
    }

    /// `None` for a value that is no number, such as a variable: no size is better than a wrong one.
    fn number<T: std::str::FromStr>(&self, name: &str, default: T) -> Option<T> {
        self.get(name).map_or(Some(default), |value| value.parse().ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mib(command: &str, fact: (Fact, &str), hadoop: &[(&str, &str)], spark: &str) -> Option<u64> {
        let facts = [(Fact::Main, command.split(' ').next().unwrap()), fact]
            .map(|(fact, value)| (fact, value.into()));
        let property = |(name, value): &(&str, &str)| {
            format!("<property><name>{name}</name><value>{value}</value><final>false</final></property>\n")
        };
        let read = |path: &str| {
            Some(if path.ends_with(".xml") { hadoop.iter().map(property).collect() } else { spark.into() })
        };
        size_from(&Run { facts: facts.into(), ..Run::default() }, command, read).map(|bytes| bytes / MIB)
    }

    const FINE: (&str, &str) = ("yarn.scheduler.minimum-allocation-mb", "1");

    #[test]
    fn a_mapreduce_task_gets_what_it_asked_for_in_the_steps_of_the_scheduler() {
        let task = |kind, job: &[_]| {
            mib(
                "org.apache.hadoop.mapred.YarnChild",
                (Fact::Attempt, &format!("attempt_1_0001_{kind}_000002_0")),
                job,
                "",
            )
        };
        let asked = ("mapreduce.map.memory.mb", "1100");
        assert_eq!(task("m", &[asked]), Some(2048));
        for (is_checked, size) in [("true", Some(2048)), ("false", None)] {
            assert_eq!(task("m", &[asked, ("yarn.nodemanager.pmem-check-enabled", is_checked)]), size);
        }
        assert_eq!(task("r", &[asked, FINE]), Some(1024));
        assert_eq!(task("m", &[asked, ("mapreduce.map.resource.memory", "3Gi")]), Some(3072));
        let fair = ("yarn.resourcemanager.scheduler.class", "a.fair.FairScheduler");
        assert_eq!(task("m", &[asked, fair, ("yarn.scheduler.increment-allocation-mb", "512")]), Some(1536));
        let unset = ("mapreduce.map.memory.mb", "-1");
        assert_eq!(task("m", &[unset, FINE, ("mapred.child.java.opts", "-Xmx1g -Xmx2g -ea")]), Some(2560));
        assert_eq!(task("m", &[("mapreduce.map.memory.mb", "${size}")]), None);
        assert_eq!(
            mib("org.apache.hadoop.mapreduce.v2.app.MRAppMaster", (Fact::Pid, "1"), &[FINE], ""),
            Some(1536)
        );
        assert_eq!(mib("a.StartedByATask", (Fact::Pid, "1"), &[asked], ""), None);
    }

    #[test]
    fn a_spark_container_holds_the_heap_and_all_that_is_set_aside() {
        let executor = |profile, settings| {
            let command = format!("org.apache.spark.executor.Backend --resourceProfileId {profile}");
            mib(&command, (Fact::Executor, "1"), &[FINE], settings)
        };
        assert_eq!(executor(0, ""), Some(1024 + 384));
        assert_eq!(executor(1, ""), None);
        assert_eq!(
            executor(0, "spark.executor.memoryOverheadFactor=0.25\nspark.executor.memory=8G"),
            Some(10240)
        );
        let aside = "spark.executor.memoryOverhead=600\nspark.memory.offHeap.size=1gb\nspark.executor.pyspark.memory=200m\n";
        assert_eq!(executor(0, aside), Some(1624));
        let used = format!("{aside}spark.memory.offHeap.enabled=true\nspark.yarn.isPython=true");
        assert_eq!(executor(0, &used), Some(2848));
        let master =
            |class| mib(&format!("org.apache.spark.deploy.yarn.{class}"), (Fact::Pid, "1"), &[], &used);
        assert_eq!((master("ApplicationMaster"), master("ExecutorLauncher")), (Some(2048), Some(1024)));
    }
}
