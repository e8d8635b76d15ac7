//! What the record of memory costs beside 5,000 threads and a heap of 16 GB. It needs 19 GB of free memory.
//!
//! No option turns the record off, so `HPROFRS_BASELINE_LIB` may name an agent from before it. Without that, the
//! share includes the writer's other work, such as reading the clock of a process with so many threads.

use hprofrs_bench::{contest, is_wanted, measure, row};
use hprofrs_test_support::{agent_arg, hotspot, workspace};

const FULL_HEAP: &str = "-Xms16g -XX:+AlwaysPreTouch";
const OPTIONS: &str = "cpu=samples,vmthreads=n,verbose=n";

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let jdk = hotspot(21).expect("scripts/setup/jdks installs it");
    let classes = jdk.compile(&workspace().join("bench/programs"));
    let ours = agent_arg(OPTIONS);
    let baseline =
        std::env::var("HPROFRS_BASELINE_LIB").ok().map(|path| format!("-agentpath:{path}={OPTIONS}"));
    let run = |agent: Option<&str>, flags: &str, arguments: &str, figure: &str| {
        let mut java = jdk.tool("java");
        java.current_dir(folder.path()).args(agent);
        java.args(["-Xmx16g", "-XX:+UseG1GC", "-cp"]).arg(&classes).args(flags.split_whitespace());
        measure(java.arg("Resident").args(arguments.split(' '))).value(figure)
    };
    for (name, about, flags, arguments) in [
        ("steady", "the heap all resident, and 1 MiB a second leaking", FULL_HEAP, "5000 45 0 1"),
        (
            "growing",
            "the heap filling by 200 MiB a second, and 10 MiB a second leaking",
            "",
            "5000 45 200 10",
        ),
    ] {
        if is_wanted(name) {
            let share_of =
                |agent: &Option<&str>| agent.map_or(0.0, |it| run(Some(it), flags, arguments, "percent"));
            let how = if baseline.is_some() { "added to the writer" } else { "used by the writer in all" };
            contest(&[Some(&*ours), baseline.as_deref()], share_of, |rounds| {
                let share = rounds.each(|[ours, baseline]| ours - baseline).estimate();
                let title = format!("share of a core {how}, with {about}");
                [row(title, "under 0.1%", share.show(3, "%"), "", share.under(0.1))]
            });
        }
    }
    if is_wanted("stall") {
        let longest = |&(agent, company): &(Option<&str>, &str)| {
            run(agent, FULL_HEAP, &format!("5000 10 0 0 {company}"), "longest_ms")
        };
        contest(&[(None, "alone"), (Some(&*ours), "alone"), (None, "smaps")], longest, |rounds| {
            let [none, ours, smaps] = rounds.of(|&millis| millis);
            let added = ours.minus(&none).estimate();
            [row(
                "the longest `mmap` and `munmap` of a program that does nothing else",
                "within 5 ms of that without the agent",
                format!("{:.1} ms, {} more", ours.centre(), added.show(1, " ms")),
                format!(
                    "no agent {:.1} ms; beside a reader of `smaps` {:.1} ms",
                    none.centre(),
                    smaps.centre()
                ),
                added.under(5.0),
            )]
        });
    }
}
