//! The application that a JVM works for. Stages and executors are numbered within it.

use hprofrs_model::{Fact, Run};

/// For a run that does not record it. `origin` is where the run was read from.
pub(crate) fn infer(run: &Run, origin: &str) -> Option<String> {
    // container_[eEPOCH_]TIME_APPLICATION_... and attempt_TIME_JOB_...
    let of_yarn = |id: &str| {
        let mut numbers = id.split('_').skip(1).filter(|part| !part.starts_with('e'));
        Some(format!("application_{}_{}", numbers.next()?, numbers.next()?))
    };
    // Spark's recipe names an executor's file APP_ID-EXECUTOR_ID.hprof.
    let of_file = || {
        let stem = file_name(origin).split('.').next()?;
        let id = stem.strip_suffix(run.fact(Fact::Executor)?)?.strip_suffix('-')?;
        ["app-", "application_", "spark-"].iter().any(|start| id.starts_with(start)).then(|| id.to_owned())
    };
    run.fact(Fact::Container).or(run.fact(Fact::Attempt)).and_then(of_yarn).or_else(of_file)
}

pub(crate) fn file_name(origin: &str) -> &str {
    origin.rsplit(std::path::is_separator).next().unwrap_or(origin)
}

/// `logs/app` of `logs/app.pb.gz`
pub(crate) fn without_extensions(origin: &str) -> &str {
    let name = file_name(origin);
    &origin[..origin.len() - name.len() + name.find('.').unwrap_or(name.len())]
}
