//! The sentences that the report opens with.

use std::io::{self, Write};

use hprofrs_analysis::Finding;
use serde_json::{Value, json};

use super::Report;
use crate::terminal::escape;

impl Report<'_> {
    pub(super) fn write_findings(&self, out: &mut dyn Write) -> io::Result<()> {
        let findings = self.aggregate.findings(&self.own);
        for finding in &findings {
            writeln!(out, "{} {}", console::style("*").yellow().bold(), escape(&finding.text))?;
        }
        if findings.is_empty() { Ok(()) } else { writeln!(out) }
    }

    pub(super) fn findings_json(&self) -> Vec<Value> {
        let (symbols, tasks) = (&self.aggregate.symbols, &self.aggregate.tasks);
        let describe = |finding: Finding| {
            let frames = finding.culprit.map_or(&[][..], |culprit| symbols.frames_of(culprit.trace)).iter();
            json!({
                "kind": finding.kind.name(),
                "text": finding.text,
                "fatal": finding.is_fatal,
                "stack": Vec::from_iter(frames.clone().map(|&frame| self.names.name(self.names.of_frame(frame)))),
                "lines": Vec::from_iter(frames.map(|&frame| symbols.frame(frame).line.number())),
                "tasks": Vec::from_iter(finding.tasks.iter().map(|&task| &tasks[task].name)),
            })
        };
        self.aggregate.findings(&self.own).into_iter().map(describe).collect()
    }
}
