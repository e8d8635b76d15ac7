//! What `cpu=samples` costs on the Windows JDK under Wine, beside JFR. async-profiler does not run there.

use std::process::Command;

use hprofrs_bench::peers::slowdown;
use hprofrs_bench::{contest, is_wanted, measure};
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
        let run = |profiler: &Option<&str>| {
            let mut java = Command::new(&wine);
            java.current_dir(folder.path()).arg(tools_dir().join("windows/jdk/bin/java.exe")).args(profiler);
            java.args(["-XX:ActiveProcessorCount=2", "-cp", &format!("Z:{}", classes.display())]);
            measure(java.args(["Parked", threads, "700"]))
        };
        contest(&rivals, run, |rounds| {
            let [none, runs @ ..] = rounds.of(|cost| cost.value("seconds"));
            let [ours, peer] = runs.map(|series| series.percent_above(&none));
            let title = format!("slowdown of one busy thread beside {threads} parked ones, under Wine");
            [slowdown(title, ours, 3.0, format!("JFR {}", peer.show(2, "%")))]
        });
    }
}
