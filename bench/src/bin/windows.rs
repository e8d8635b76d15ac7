//! What `cpu=samples` costs on the Windows JDK under Wine, beside JFR. async-profiler does not run there.

use std::process::Command;

use hprofrs_bench::{Cost, alternate, is_wanted, measure, percent_above, report};
use hprofrs_test_support::{hotspot, tool, tools_dir, workspace};

fn main() {
    let (Some(wine), Some(compiler)) = (tool("in-wine"), hotspot(21)) else { return };
    let folder = tempfile::tempdir().expect("a temporary folder");
    let classes = compiler.compile(&workspace().join("bench/programs"));
    let target = workspace().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()));
    let ours = format!("-agentpath:Z:{}", target.join("x86_64-pc-windows-gnu/release/hprofrs.dll").display());
    let rivals =
        [None, Some(&*ours), Some("-XX:StartFlightRecording=settings=profile,filename=recording.jfr")];
    for threads in ["0", "1000"].into_iter().filter(|_| is_wanted("slowdown")) {
        let [none, runs @ ..] = alternate(7, &rivals, |profiler| {
            let mut java = Command::new(&wine);
            java.current_dir(folder.path()).arg(tools_dir().join("windows/jdk/bin/java.exe")).args(profiler);
            java.args(["-XX:ActiveProcessorCount=2", "-cp", &format!("Z:{}", classes.display())]);
            measure(java.args(["Parked", threads, "700"]))
        });
        let [ours, peer] = runs.map(|runs| percent_above(&runs, &none, |cost: &Cost| cost.value("seconds")));
        let measure = format!("slowdown of one busy thread beside {threads} parked ones, under Wine");
        report(&measure, "under 3%", &format!("{ours:.1}%"), &format!("JFR {peer:.1}%"), ours < 3.0);
    }
}
