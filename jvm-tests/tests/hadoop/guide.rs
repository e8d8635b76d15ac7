//! The commands of `docs/guides/queries.md`, as they stand.

use std::fs;
use std::os::unix::fs::symlink;

use hprofrs_test_support::{jar, workspace};

use crate::checks::report;
use crate::page::Guide;
use crate::plugin::{list, start};
use crate::site::Site;

#[test]
#[ignore = "scripts/check-clusters runs it"]
fn the_guide_finds_the_dearest_query_and_its_operator() {
    let Some((site, jar)) = Site::new().zip(jar()) else { return };
    fs::copy(jar, site.path("hprofrs.jar")).unwrap();
    symlink(workspace().join("examples"), site.path("examples")).unwrap();
    let guide = Guide::read("queries");
    let script = format!("PATH=$JAVA_HOME/bin:$PATH\n{}", guide.scripts().concat());
    let finished = start(&site, &script).wait().succeeded();
    site.keep(&site.path("profiles"), "guide");
    guide.assert_shows(
        &finished.stdout,
        &["Plan of customers by shop", "HashAggregate partial_count", "revenue by shop"],
    );
    let report = report(&site.path("profiles"), &[]);
    assert_eq!(list(&report["spark"]["queries"])[0]["name"], "customers by shop");
    assert!(site.path("sales.html").is_file());
}
