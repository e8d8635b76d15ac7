//! Writes pages of profiles whose figures are known, and has the `*.test.js` files use them in Chromium.

mod profiles;

use std::fs::File;
use std::path::Path;
use std::process::Command;

use hprofrs_analysis::diff::{By, Comparer, Side};
use hprofrs_analysis::{Aggregate, GroupBy};
use hprofrs_test_support::{finish, skip, tool};
use hprofrs_viewer::{write_comparison, write_profile};

/// The pages go to a folder that the script finds in `PAGES`.
fn run_in_chromium(script: &str, write_pages: impl FnOnce(&Path)) {
    let crate_folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (Some(node), Some(chromium)) = (tool("node"), tool("chromium")) else { return };
    if !crate_folder.join("node_modules/playwright-core").is_dir() {
        return skip("playwright-core is not installed: run scripts/setup/test-browser");
    }
    let pages = tempfile::tempdir().unwrap();
    write_pages(pages.path());
    let mut command = Command::new(node);
    command.arg("--test-reporter=spec").arg(crate_folder.join("tests/browser").join(script));
    let finished = finish(command.env("PAGES", pages.path()).env("CHROMIUM", chromium)).succeeded();
    println!("{}", finished.stdout);
}

fn page(folder: &Path, name: &str, profile: &Aggregate) {
    write_profile(profile, name, &mut File::create(folder.join(name).with_extension("html")).unwrap())
        .unwrap();
}

#[test]
fn the_page_of_a_profile_works() {
    run_in_chromium("profile.test.js", |folder| page(folder, "known", &profiles::known()));
}

#[test]
fn the_pages_of_jobs_comparisons_and_odd_profiles_work() {
    run_in_chromium("kinds.test.js", |folder| {
        page(folder, "job", &profiles::job(None));
        page(folder, "job-by-task", &profiles::job(Some(GroupBy::Task)));
        page(folder, "markup", &profiles::with_markup());
        page(folder, "untimed", &profiles::untimed());
        page(folder, "waiting", &profiles::waiting());
        page(folder, "deep", &profiles::deep());

        let mut comparer = Comparer::new(By::Time);
        for (side, profile) in [Side::Before, Side::After].into_iter().zip(profiles::before_and_after()) {
            comparer.add(side, &profile).unwrap();
        }
        let mut file = File::create(folder.join("diff.html")).unwrap();
        write_comparison(&comparer.finish().unwrap(), ["old", "new"], Some(2.0), &mut file).unwrap();
    });
}
