//! `hprofrs heap` beside hprof-slurp and hprof-analyzer, on a dump of 2 GB that lies in the page cache.

use std::path::Path;
use std::process::Command;

use hprofrs_bench::{Cost, alternate, is_wanted, measure, median, report};
use hprofrs_test_support::{hotspot, hprofrs, tools_dir, workspace};
use serde_json::Value;

/// The owners that `Shop` sets up.
const OWNERS: usize = 5;

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let dump = folder.path().join("shop.hprof");
    let jdk = hotspot(21).expect("HotSpot 21");
    let classes = jdk.compile(&workspace().join("jvm-tests/programs/heap-analysis-bench"));
    // On the ordinary class path, hprof-analyzer would show the class loader as the one owner of everything.
    let boot_classes = format!("-Xbootclasspath/a:{}", classes.display());
    measure(jdk.tool("java").args([&boot_classes, "-Xms4g", "-Xmx4g", "Shop"]).arg(&dump));
    // Otherwise the kernel would write it to disk during the first rounds.
    let file = std::fs::File::open(&dump).expect("the dump");
    file.sync_all().expect("the dump reaches the disk");
    let size = format!("{:.1} GB", file.metadata().expect("the dump's size").len() as f64 / 1e9);

    if is_wanted("histogram") {
        histogram(&dump, &size);
    }
    if is_wanted("retained") {
        retained(&dump, &size);
    }
}

fn peer(name: &str) -> Command {
    Command::new(tools_dir().join("heap-peers/bin").join(name))
}

fn seconds(costs: &[Cost]) -> f64 {
    median(costs, |cost| cost.wall_seconds)
}

/// All resident memory, which is at least the private memory.
fn megabytes(costs: &[Cost]) -> f64 {
    median(costs, |cost| cost.peak_resident_mb)
}

fn summary(costs: &[Cost]) -> String {
    let cpu = median(costs, |cost| cost.cpu_seconds);
    format!("{:.2} s ({cpu:.2} s of CPU), {:.0} MB", seconds(costs), megabytes(costs))
}

fn histogram(dump: &Path, size: &str) {
    let [ours, slurp] = alternate(5, &[true, false], |&is_ours| {
        if is_ours {
            measure(hprofrs().arg("heap").arg(dump))
        } else {
            measure(peer("hprof-slurp").arg(dump))
        }
    });
    report(
        &format!("histogram of a {size} dump"),
        "faster than hprof-slurp, under 100 MB",
        &summary(&ours),
        &format!("hprof-slurp: {}", summary(&slurp)),
        seconds(&ours) < seconds(&slurp) && megabytes(&ours) < 100.0,
    );
}

fn retained(dump: &Path, size: &str) {
    let [ours, analyzer] = alternate(1, &[true, false], |&is_ours| {
        if is_ours {
            measure(hprofrs().args(["heap", "--retained", "--json"]).arg(dump))
        } else {
            measure(peer("hprof-analyzer").args(["--format", "json", "--detail", "minimal"]).arg(dump))
        }
    });
    report(
        &format!("`--retained` on that {size} dump"),
        "faster than hprof-analyzer, in at most twice its memory",
        &summary(&ours),
        &format!("hprof-analyzer: {}", summary(&analyzer)),
        seconds(&ours) < seconds(&analyzer) && megabytes(&ours) <= 2.0 * megabytes(&analyzer),
    );

    // The peer's owner is the class with the static, and ours is the object in it. So theirs also retains the
    // class object.
    let our_owners = owners(&ours[0], "/heap/owners", "/path/0", "retained_bytes");
    let their_owners = owners(&analyzer[0], "/top/biggest_objects", "/display_class", "retained");
    let is_same = |((our_name, our_bytes), (their_name, their_bytes)): (&(String, u64), &(String, u64))| {
        our_name == their_name && our_bytes.abs_diff(*their_bytes) < 1000
    };
    let list = |owners: &[(String, u64)]| {
        owners.iter().map(|(name, bytes)| format!("`{name}` {bytes}")).collect::<Vec<_>>().join(", ")
    };
    report(
        "the largest owners, with retained bytes",
        "the same as hprof-analyzer's",
        &list(&our_owners),
        &list(&their_owners),
        our_owners.iter().zip(&their_owners).filter(|&pair| is_same(pair)).count() == OWNERS,
    );
}

/// The class and retained bytes of the first rows of a list in a JSON report.
fn owners(run: &Cost, list: &str, name: &str, bytes: &str) -> Vec<(String, u64)> {
    let document: Value = serde_json::from_str(&run.stdout).expect("a JSON report");
    let rows = document.pointer(list).and_then(Value::as_array).expect("a list of owners");
    let owner = |row: &Value| {
        let class = row.pointer(name)?.as_str()?.trim_end_matches(".ALL");
        Some((class.to_owned(), row[bytes].as_u64()?))
    };
    rows.iter().take(OWNERS).map(|row| owner(row).expect("a name and a size")).collect()
}
