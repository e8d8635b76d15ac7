//! What Spark's JVMs do outside tasks.

use hprofrs_model::{Symbols, TraceId};

const STARTING: &str = "starting and stopping Spark";
const PLANNING: &str = "planning queries";
const GENERATING: &str = "generating code for queries";
const LISTENING: &str = "listeners, metrics and the web UI";
const NETWORK: &str = "messages, and serving shuffle blocks";
const BROADCASTING: &str = "building broadcasts";

/// By the start of a method's name, with `~` for Spark's package. The innermost frame that has a cause decides.
const CAUSES: &[(&str, &str)] = &[
    ("<jvm>.JIT", "JIT compilation"),
    ("<jvm>.GC", "garbage collection"),
    ("<jvm>.", "other work of the JVM"),
    ("hprofrs.", "this profiler's plugin"),
    ("java.lang.ClassLoader.loadClass", "loading classes"),
    ("java.lang.invoke.MethodHandleNatives.link", "loading classes"),
    ("org.codehaus.janino.", GENERATING),
    ("~sql.catalyst.expressions.codegen.", GENERATING),
    ("~sql.execution.WholeStageCodegenExec.doCodeGen", GENERATING),
    ("~sql.catalyst.parser.", PLANNING),
    ("~sql.catalyst.rules.", PLANNING),
    ("~sql.catalyst.QueryPlanningTracker.", PLANNING),
    ("~sql.execution.adaptive.AdaptiveSparkPlanExec.", PLANNING),
    ("~sql.execution.QueryExecution.explainString", PLANNING),
    ("~sql.execution.datasources.InMemoryFileIndex", "listing files"),
    ("~util.HadoopFSUtils", "listing files"),
    ("~internal.io.HadoopMapReduceCommitProtocol.", "committing output"),
    ("~sql.execution.exchange.BroadcastExchangeExec", BROADCASTING),
    ("~broadcast.", BROADCASTING),
    ("~SparkContext.<init>", STARTING),
    ("~SparkContext.stop", STARTING),
    ("~executor.Executor.<init>", STARTING),
    ("~executor.Executor.stop", STARTING),
    ("~sql.internal.BaseSessionStateBuilder.", STARTING),
    ("~sql.internal.SharedState.", STARTING),
    ("~sql.catalyst.analysis.FunctionRegistry$.<clinit>", STARTING),
    ("~util.ListenerBus.", LISTENING),
    ("~Heartbeater", LISTENING),
    ("org.sparkproject.jetty.", LISTENING),
    ("~scheduler.Task.run", "tasks whose stage is not known"),
    ("~executor.Executor$TaskRunner.", "launching tasks, and returning their results"),
    ("~scheduler.DAGScheduler", "scheduling"),
    ("~scheduler.TaskS", "scheduling"),
    ("~scheduler.TaskResultGetter", "scheduling"),
    ("~api.python.BasePythonRunner", "feeding Python workers"),
    ("~rpc.", NETWORK),
    ("io.netty.", NETWORK),
];
const OTHER: &str = "the rest, such as the driver's own code";

pub(super) fn cause(trace: TraceId, symbols: &Symbols) -> &'static str {
    let of_frame = |&frame| {
        let name = symbols.qualified_name(symbols.frame(frame).method).replacen("org.apache.spark.", "~", 1);
        CAUSES.iter().find(|(start, _)| name.starts_with(start)).map(|cause| cause.1)
    };
    symbols.frames_of(trace).iter().find_map(of_frame).unwrap_or(OTHER)
}
