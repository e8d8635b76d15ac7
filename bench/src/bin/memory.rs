//! What the record of memory costs beside 5,000 threads and a heap of 16 GB. It needs 19 GB of free memory.

use hprofrs_bench::{is_wanted, measure, report};
use hprofrs_test_support::{agent_arg, hotspot, workspace};

const FULL_HEAP: &str = "-Xms16g -XX:+AlwaysPreTouch";

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let jdk = hotspot(21).expect("scripts/setup/jdks installs it");
    let classes = jdk.compile(&workspace().join("bench/programs"));
    let run = |has_agent: bool, flags: &str, arguments: &str, figure: &str| {
        let mut java = jdk.tool("java");
        java.current_dir(folder.path()).args(has_agent.then(|| agent_arg("cpu=samples,verbose=n")));
        java.args(["-Xmx16g", "-XX:+UseG1GC", "-cp"]).arg(&classes).args(flags.split_whitespace());
        measure(java.arg("Resident").args(arguments.split(' '))).value(figure)
    };
    for (name, about, flags, arguments) in [
        ("steady", "the heap all resident, and 1 MiB a second leaking", FULL_HEAP, "5000 60 0 1"),
        (
            "growing",
            "the heap filling by 200 MiB a second, and 10 MiB a second leaking",
            "",
            "5000 60 200 10",
        ),
    ] {
        if is_wanted(name) {
            let share = run(true, flags, arguments, "percent");
            let measure = format!("share of a core used by the writer thread in all, with {about}");
            report(&measure, "under 0.1%", &format!("{share:.3}%"), "", share < 0.1);
        }
    }
    if is_wanted("stall") {
        let [none, ours, smaps] =
            [(false, "alone"), (true, "alone"), (false, "smaps")].map(|(has_agent, company)| {
                run(has_agent, FULL_HEAP, &format!("5000 10 0 0 {company}"), "longest_ms")
            });
        report(
            "the longest `mmap` and `munmap` of a program that does nothing else",
            "within 5 ms of that without the agent",
            &format!("{ours:.1} ms"),
            &format!("no agent {none:.1} ms; beside a reader of `smaps` {smaps:.1} ms"),
            ours < none + 5.0,
        );
    }
}
