//! `cpu=times` and `cpu=old`, and the class rewriter behind them and behind `heap=sites` on JDK 8.

mod corpus;
mod counts;
mod original;
mod times;
mod unharmed;

use serde_json::Value;

/// One figure of a method in `report --json`, or 0 if that has no row.
fn figure(report: &Value, method: &str, figure: &str) -> f64 {
    let mut rows = report["times"].as_array().into_iter().flatten();
    rows.find(|row| row["name"] == method).and_then(|row| row[figure].as_f64()).unwrap_or(0.0)
}

fn calls(report: &Value, method: &str) -> u64 {
    figure(report, method, "calls") as u64
}

fn warnings(report: &Value) -> Vec<&str> {
    report["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

#[track_caller]
fn assert_warns(report: &Value, text: &str) {
    assert!(warnings(report).iter().any(|warning| warning.contains(text)), "{text}: {:?}", warnings(report));
}
