//! Every link of the manual leads to a file, and to a heading if it names one.

use std::fs;
use std::path::{Path, PathBuf};

use hprofrs_test_support::workspace;
use regex_lite::Regex;

fn pages() -> Vec<PathBuf> {
    let entries = ["", "docs", "docs/guides"].map(|folder| fs::read_dir(workspace().join(folder)).unwrap());
    let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// Without its fenced blocks.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase();
    words.replace(|letter: char| !letter.is_alphanumeric() && !" -_".contains(letter), "").replace(' ', "-")
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    let has_heading = || prose(&target).lines().any(|line| line.starts_with('#') && anchor(line) == fragment);
    target.exists() && (fragment.is_empty() || has_heading())
}

#[test]
fn every_link_and_anchor_exists() {
    let pattern = Regex::new(r"\]\(([^):]+)\)").unwrap();
    let mut links = Vec::new();
    for page in pages() {
        links.extend(pattern.captures_iter(&prose(&page)).map(|found| (page.clone(), found[1].to_owned())));
    }
    assert!(links.len() > 100, "{links:?}");
    links.retain(|(page, link)| !leads_somewhere(page, link));
    assert!(links.is_empty(), "broken links: {links:#?}");
}
