//! Writes pages of profiles whose figures are known, and has the `*.test.js` files use them in each browser.

mod large;
mod profiles;

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use hprofrs_analysis::diff::{By, Comparer, Side};
use hprofrs_analysis::{GroupBy, OwnCode};
use hprofrs_test_support::{Running, agent_arg, finish, hotspot, hprofrs, skip, tool};
use hprofrs_viewer::{Request, write_comparison, write_profile};

const SIGQUIT: i32 = 3;

/// The script finds the browser in `variable`, and the pages in the folder `PAGES`, where they stay for a look.
fn use_pages(browser: &str, variable: &str, script: &str, write_pages: impl FnOnce(&Path)) {
    let pages = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("pages-{browser}-{script}"));
    let crate_folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (Some(node), Some(browser)) = (tool("node"), tool(browser)) else { return };
    if !crate_folder.join("node_modules/playwright-core").is_dir() {
        return skip("playwright-core is not installed: run scripts/setup/test-browser");
    }
    fs::create_dir_all(&pages).unwrap();
    write_pages(&pages);
    let mut command = Command::new(node);
    command.arg("--test-reporter=spec").arg(crate_folder.join(format!("tests/browser/{script}.test.js")));
    command.env("PAGES", pages).env_remove("FIREFOX").env(variable, browser);
    println!("{}", finish(&mut command).succeeded().stdout);
}

#[test]
fn the_page_of_a_profile_works() {
    use_pages("chromium", "CHROMIUM", "profile", write_pages);
}

#[test]
fn the_pages_of_jobs_comparisons_and_odd_profiles_work() {
    use_pages("chromium", "CHROMIUM", "kinds", write_pages);
}

#[test]
fn own_methods_and_every_width_work_in_chromium() {
    use_pages("chromium", "CHROMIUM", "own", write_pages);
}

/// Firefox is slow to drive, so it gets the script with the pointer, the keys and the widths.
#[test]
fn own_methods_and_every_width_work_in_firefox() {
    use_pages("firefox-esr", "FIREFOX", "own", write_pages);
}

#[test]
fn a_large_page_is_true_while_it_loads_and_after() {
    use_pages("chromium", "CHROMIUM", "large", write_large_pages);
}

#[test]
fn the_page_of_a_heap_dump_works() {
    let Some(jdk) = hotspot(21) else { return };
    use_pages("chromium", "CHROMIUM", "heap", |folder| {
        let dump = folder.join("growing.hprof");
        let agent = agent_arg(&format!("heap=all,allocinterval=64k,file={}", dump.display()));
        let mut jvm = Running::start(jdk.java("heap-analysis").args([&agent, "Growing", "2000"]));
        jvm.wait_for_output("ready");
        // Only a dump of the running program has its threads.
        let taken = folder.join("growing.hprof.1.hprof");
        _ = fs::remove_file(&taken);
        jvm.signal(SIGQUIT);
        jvm.wait_until("the dump", |_| taken.exists());
        for (page, options) in [("heap.html", &[][..]), ("heap-values.html", &["--values"])] {
            finish(hprofrs().arg("view").arg(&taken).args(options).arg("-o").arg(folder.join(page)))
                .succeeded();
        }
    });
}

fn write_pages(folder: &Path) {
    let file = |name| File::create(folder.join(name).with_extension("html")).unwrap();
    for (name, profile) in [
        ("known", profiles::known()),
        ("shop", profiles::with_libraries()),
        ("idle", profiles::idle()),
        ("job", profiles::job(None)),
        ("job-by-task", profiles::job(Some(GroupBy::Task))),
        ("labelled", profiles::labelled()),
        ("spark", profiles::spark()),
        ("markup", profiles::with_markup()),
        ("untimed", profiles::untimed()),
        ("waiting", profiles::waiting()),
        ("deep", profiles::deep()),
    ] {
        let filters = Vec::from_iter((name == "shop").then(|| "--task shop".to_owned()));
        let request = Request { source: name.into(), filters, ..Default::default() };
        write_profile(&profile, &request, &mut file(name)).unwrap();
    }

    let mut comparer = Comparer::new(By::Time);
    for (side, profile) in [Side::Before, Side::After].into_iter().zip(profiles::before_and_after()) {
        comparer.add(side, &profile).unwrap();
    }
    let comparison = comparer.finish().unwrap();
    // `slower` grows by 38% of the baseline.
    for (name, limit) in [("diff", 2.0), ("diff-near", 38.0), ("diff-far", 90.0)] {
        write_comparison(&comparison, &Request::default(), Some(limit), &mut file(name)).unwrap();
    }
}

fn write_large_pages(folder: &Path) {
    let path = |name| folder.join(name).with_extension("html");
    let own = OwnCode::new(&["org.apache".into()]);
    for (name, profile, own) in [
        ("large", large::samples(), OwnCode::default()),
        ("large-live", large::live(), own),
        ("chained", large::tangled(false), OwnCode::default()),
        ("unchained", large::tangled(true), OwnCode::default()),
    ] {
        let request = Request { own, ..Default::default() };
        write_profile(&profile, &request, &mut File::create(path(name)).unwrap()).unwrap();
    }
    let page = fs::read_to_string(path("large")).unwrap();
    fs::write(path("large-cut"), &page[..page.rfind("<script").unwrap()]).unwrap();

    let mut comparer = Comparer::new(By::Time);
    comparer.add(Side::Before, &large::samples()).unwrap();
    comparer.add(Side::After, &profiles::known()).unwrap();
    comparer.add(Side::After, &large::samples()).unwrap();
    let mut file = File::create(path("large-diff")).unwrap();
    write_comparison(&comparer.finish().unwrap(), &Request::default(), None, &mut file).unwrap();
}
