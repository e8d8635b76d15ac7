//! Spark with executors in JVMs of their own.

use std::path::Path;

use hprofrs_test_support::finish;

use crate::checks::{assert_says, files_below, group, hottest, report};
use crate::site::{Site, recipe};

#[test]
fn a_standalone_cluster_tells_two_stages_apart() {
    let recipe = recipe("Without the plugin or YARN");
    // The workers of a local cluster are in the driver's JVM, so all of Spark runs as the other user.
    let as_other_user =
        recipe.replace("spark-submit", "umask 022; as_user $OTHER_USER $OTHER_GROUP spark-submit");
    let with_users = Site::with_users().map(|site| (site, format!("umask 077\n{as_other_user}")));
    let Some((site, script)) = with_users.or_else(|| Some((Site::new()?, recipe))) else { return };
    site.build("spark", "app.jar");
    let mut shell = site.shell(&site.path(""), &script);
    let finished = finish(shell.env("MASTER", "local-cluster[2,1,512]")).succeeded();
    assert_says(&finished, "MyApp.hotBeforeShuffle");
    assert_eq!(files_below(&site.path("profiles")).len(), 2);
    assert_stages_differ(&site.path("profiles"));
}

pub fn assert_stages_differ(input: &Path) {
    let report = report(input, &["--group-by", "stage"]);
    assert_eq!(hottest(group(&report, "stage 0")), "MyApp.hotBeforeShuffle");
    assert_eq!(hottest(group(&report, "stage 1")), "MyApp.hotAfterShuffle");
    let runs = report["runs"].as_array().unwrap();
    let application = runs[0]["facts"]["application"].as_str().unwrap();
    assert!(
        application.starts_with("app") && runs.iter().all(|run| run["facts"]["application"] == application)
    );
    for memory in runs.iter().map(|run| &run["memory"]) {
        let bytes = |figure: &serde_json::Value| figure.as_u64().unwrap();
        assert!(bytes(&memory["parts"]["other"]) < bytes(&memory["resident_bytes"]) / 10, "{memory}");
        assert!(bytes(&memory["parts"]["metaspace"]) > 30 << 20, "{memory}");
    }
    let mut executors: Vec<_> = runs.iter().map(|run| run["facts"]["executor"].as_str().unwrap()).collect();
    executors.dedup();
    assert_eq!(executors.len(), 2);
}
