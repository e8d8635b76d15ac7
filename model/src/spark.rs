//! What Spark's driver tells of an application: its queries with their plans, and its stages with their tasks.

use std::sync::Arc;

use crate::Map;

/// The labels that the plugin puts on a task's samples. Only tasks that run long get [`TASK_LABEL`].
pub const QUERY_LABEL: &str = "spark.query";
pub const STAGE_LABEL: &str = "spark.stage";
pub const TASK_LABEL: &str = "spark.task";
/// The labels that a reader adds, from the driver's notes and the stack.
pub const JOB_LABEL: &str = "spark.job";
pub const QUERY_NAME_LABEL: &str = "spark.query_name";
pub const OPERATOR_LABEL: &str = "spark.operator";
/// Spark's id for the driver among the executors.
pub const DRIVER: &str = "driver";

/// The latest note of each query and stage, by its id.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    pub queries: Map<u64, Arc<Query>>,
    pub stages: Map<u64, Arc<Stage>>,
}

impl Notes {
    pub fn is_empty(&self) -> bool {
        self.queries.is_empty() && self.stages.is_empty()
    }

    /// An estimate of the heap memory that they hold.
    pub fn heap_bytes(&self) -> usize {
        const PART_BYTES: usize = 250;
        let queries = self.queries.values().map(|query| query.plan.len() + 2);
        queries.chain(self.stages.values().map(|_| 2)).sum::<usize>() * PART_BYTES
    }

    /// Of two notes with one id, the one that has come further counts, and else the other's.
    pub fn absorb(&mut self, other: &Self) {
        for query in other.queries.values() {
            if self.queries.get(&query.id).is_none_or(|own| own.elapsed_ms <= query.elapsed_ms) {
                self.queries.insert(query.id, query.clone());
            }
        }
        for stage in other.stages.values() {
            if self.stages.get(&stage.id).is_none_or(|own| own.tasks <= stage.tasks) {
                self.stages.insert(stage.id, stage.clone());
            }
        }
    }
}

/// One execution of a SQL statement, or of an action on a DataFrame. No text in it has literals.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    pub id: u64,
    /// The job description. Empty if there is none, as are the next two.
    pub description: String,
    /// The start of its SQL.
    pub text: String,
    /// Such as `collect at App.java:12`.
    pub call_site: String,
    pub elapsed_ms: u64,
    /// In preorder. A further root is a part that ran, and that adaptive execution then dropped.
    pub plan: Vec<Operator>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Operator {
    /// 0 for a root.
    pub depth: usize,
    pub name: String,
    /// Columns, and such words as the kind of a join.
    pub detail: String,
    /// The number of the generated class that it is fused into. The `WholeStageCodegen` above it has the same.
    pub codegen: Option<u32>,
    /// Those that ran it. A shuffle has the stage that writes it and the one that reads it.
    pub stages: Vec<u64>,
    pub rows: Option<u64>,
    /// The most execution memory that it held in one task.
    pub peak_bytes: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stage {
    pub id: u64,
    pub job: Option<u64>,
    pub query: Option<u64>,
    /// How many have succeeded.
    pub tasks: u64,
    /// Of those, for each figure by itself. Of an even number, the lower.
    pub median: Effort,
    /// The few that took longest, and the one that read most.
    pub outliers: Vec<Task>,
}

/// What a task took and read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effort {
    pub ms: u64,
    pub cpu_ms: u64,
    pub gc_ms: u64,
    pub records: u64,
    pub bytes: u64,
    pub spilled_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Task {
    /// Spark's TID.
    pub id: u64,
    pub partition: u64,
    pub executor: String,
    /// Of one that still runs, only the time is known.
    pub effort: Effort,
    pub is_running: bool,
    /// It began before its executor had finished any task of the stage, so it ran cold code.
    pub is_cold: bool,
}
