//! Finds the operator that a stack works for.
//!
//! Operators pull rows from their inputs, so a stack descends the plan from its outermost frame to its innermost.
//! Some frames are clues to an operator. Each moves the search to the nearest operators of the stage that it fits.

use super::plan::Tree;

const SPARK: &str = "org.apache.spark.";
const GENERATED: &str = "org.apache.spark.sql.catalyst.expressions.GeneratedClass$GeneratedIterator";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Clue {
    /// The class of fused operators. It has no number under `spark.sql.codegen.useIdInClassName=false`.
    Generated(Option<u32>),
    /// A method of that class with an operator's handling of one row, and maybe that of the operators above it.
    /// It has the operator's name in lower case.
    Consumes(Box<str>),
    Named(Box<str>),
    /// Any operator with one of these in its name, or as its name after `=`.
    Like(&'static [&'static str]),
    ShuffleWrite,
    ShuffleRead,
    Compiling,
}

/// What a stack is booked to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// Several if the stack fits each of them, and none if it fits no operator.
    Nodes(Vec<usize>),
    Compiling,
}

const SCAN: Clue = Clue::Like(&["Scan"]);
const HASH_AGGREGATE: Clue = Clue::Like(&["HashAggregate"]);
const WORKER: Clue = Clue::Like(&["Python", "Pandas", "Arrow"]);

/// By the start of a class's name after [`SPARK`]. The first that fits counts.
const CLASSES: &[(&str, Clue)] = &[
    ("shuffle.sort.BypassMergeSortShuffleWriter", Clue::ShuffleWrite),
    ("shuffle.sort.SortShuffleWriter", Clue::ShuffleWrite),
    ("shuffle.sort.UnsafeShuffleWriter", Clue::ShuffleWrite),
    ("sql.execution.exchange.ShuffleExchangeExec", Clue::ShuffleWrite),
    ("shuffle.BlockStoreShuffleReader", Clue::ShuffleRead),
    ("storage.ShuffleBlockFetcherIterator", Clue::ShuffleRead),
    ("sql.execution.ShuffledRowRDD", Clue::ShuffleRead),
    // The first of its anonymous classes writes, and the second reads.
    ("sql.execution.UnsafeRowSerializerInstance$$anon$2", Clue::ShuffleRead),
    ("sql.execution.datasources.FileScanRDD", SCAN),
    ("sql.execution.datasources.v2.DataSourceRDD", SCAN),
    ("sql.execution.datasources.v2.PartitionIterator", SCAN),
    ("sql.execution.datasources.jdbc.JDBCRDD", SCAN),
    ("sql.execution.datasources.jdbc.JdbcUtils$$anon", SCAN),
    ("sql.execution.FileSourceScanExec", SCAN),
    ("sql.execution.RowDataSourceScanExec", SCAN),
    ("sql.execution.RDDScanExec", SCAN),
    ("sql.execution.ExternalRDDScanExec", SCAN),
    ("sql.hive.HadoopTableReader", SCAN),
    ("rdd.HadoopRDD", SCAN),
    ("rdd.NewHadoopRDD", SCAN),
    ("sql.execution.columnar.", Clue::Like(&["InMemoryTableScan", "Scan In-memory"])),
    ("sql.execution.datasources.FileFormatWriter", Clue::Like(&["WriteFiles", "Execute Insert"])),
    (
        "sql.execution.datasources.v2.WritingSparkTask",
        Clue::Like(&["Append", "Overwrite", "WriteTo", "Replace"]),
    ),
    ("sql.execution.UnsafeExternalRowSorter", Clue::Like(&["=Sort"])),
    ("sql.execution.UnsafeFixedWidthAggregationMap", HASH_AGGREGATE),
    ("sql.execution.aggregate.TungstenAggregationIterator", HASH_AGGREGATE),
    ("sql.execution.aggregate.ObjectAggregationIterator", Clue::Like(&["ObjectHashAggregate"])),
    ("sql.execution.aggregate.SortBasedAggregationIterator", Clue::Like(&["SortAggregate"])),
    ("sql.execution.joins.HashedRelation", Clue::Like(&["HashJoin"])),
    ("sql.execution.joins.LongHashedRelation", Clue::Like(&["HashJoin"])),
    ("sql.execution.joins.UnsafeHashedRelation", Clue::Like(&["HashJoin"])),
    ("sql.execution.joins.HashJoin", Clue::Like(&["HashJoin"])),
    ("sql.execution.joins.SortMerge", Clue::Like(&["SortMergeJoin"])),
    ("sql.execution.python.", WORKER),
    ("api.python.BasePythonRunner", WORKER),
    ("sql.catalyst.expressions.codegen.CodeGenerator", Clue::Compiling),
];

/// How generated methods begin, where that is not the operator's name in lower case.
const PREFIXES: [(&str, &str); 6] = [
    ("hashAgg", "hashaggregate"),
    ("sortAgg", "sortaggregate"),
    ("bhj", "broadcasthashjoin"),
    ("shj", "shuffledhashjoin"),
    ("smj", "sortmergejoin"),
    ("bnlj", "broadcastnestedloopjoin"),
];

/// What one frame tells, in order.
pub(super) fn clues(class: &str, method: &str) -> Vec<Clue> {
    if let Some(rest) = class.strip_prefix(GENERATED) {
        let number =
            rest.trim_start_matches("ForCodegenStage").split('$').next().and_then(|it| it.parse().ok());
        // A method that produces rows, such as `hashAgg_doAggregateWithKeys`, has the code of all its inputs.
        let within = match method.split_once('_') {
            _ if rest.contains("$hashAgg_FastHashMap") => Some(HASH_AGGREGATE),
            Some(("hashAgg", what)) if what.starts_with("doAggregate_") => Some(HASH_AGGREGATE),
            Some(("smj", what)) if what.starts_with("findNext") => Some(Clue::Like(&["SortMergeJoin"])),
            Some((prefix, what)) if what.starts_with("doConsume") => Some(Clue::Consumes(
                PREFIXES.iter().find(|it| it.0 == prefix).map_or(prefix, |it| it.1).into(),
            )),
            _ => None,
        };
        return [Clue::Generated(number)].into_iter().chain(within).collect();
    }
    let of_spark = class.strip_prefix(SPARK).unwrap_or_default();
    if let Some((_, clue)) = CLASSES.iter().find(|(start, _)| of_spark.starts_with(start)) {
        return vec![clue.clone()];
    }
    // So are the operators of other libraries named.
    let simple = class.split('$').next().and_then(|outer| outer.rsplit('.').next()).unwrap_or_default();
    let name = simple.strip_suffix("Exec").or(simple.strip_suffix("EvaluatorFactory"));
    Vec::from_iter(name.filter(|&name| name != "WholeStageCodegen").map(|name| Clue::Named(name.into())))
}

/// `clues` are outermost first.
pub(super) fn locate(tree: &Tree, stage: u64, clues: &[Clue]) -> Place {
    if clues.contains(&Clue::Compiling) {
        return Place::Compiling;
    }
    let search = Search { tree, stage };
    let members = Vec::from_iter((0..tree.nodes.len()).filter(|&node| search.runs(node)));
    let mut at: Vec<usize> = Vec::new();
    for clue in clues {
        let fitting = Vec::from_iter(members.iter().copied().filter(|&node| search.fits(clue, node)));
        let those = |relation: &dyn Fn(usize, usize) -> bool| {
            let related = fitting.iter().copied().filter(|&node| at.iter().any(|&from| relation(from, node)));
            Some(Vec::from_iter(related)).filter(|nodes| !nodes.is_empty())
        };
        let beside = those(&|from, node| search.class_of(from) == search.class_of(node));
        if matches!(clue, Clue::Consumes(_)) {
            at = beside.filter(|nodes| nodes.iter().all(|&node| search.consumes_alone(node))).unwrap_or(at);
        } else if !fitting.is_empty() {
            // While a task sets its iterators up, the frames of the operators between are missing.
            at = beside.or_else(|| those(&|from, node| search.pulls_from(from, node))).unwrap_or(fitting);
        }
    }
    if at.len() > 1 && at.iter().all(|&node| search.class_of(node) == search.class_of(at[0])) {
        at = vec![search.class_of(at[0])];
    }
    Place::Nodes(at)
}

struct Search<'a> {
    tree: &'a Tree,
    stage: u64,
}

impl Search<'_> {
    fn runs(&self, node: usize) -> bool {
        self.tree.operator(node).stages.contains(&self.stage)
    }

    /// The head of a fused node, and any other node itself.
    fn class_of(&self, node: usize) -> usize {
        self.tree.nodes[node].head.unwrap_or(node)
    }

    fn input_runs(&self, node: usize) -> bool {
        self.tree.nodes.get(node + 1).is_some_and(|next| next.parent == Some(node) && self.runs(node + 1))
    }

    fn fits(&self, clue: &Clue, node: usize) -> bool {
        let (operator, at) = (self.tree.operator(node), &self.tree.nodes[node]);
        let name = operator.name.split('(').next().unwrap_or_default();
        let is_shuffle = || {
            name.ends_with("Exchange")
                && !name.contains("Broadcast")
                && !operator.detail.contains("Broadcast")
        };
        let is_reader = |node: usize| self.tree.operator(node).name == "AQEShuffleRead";
        match clue {
            Clue::Generated(number) => {
                at.head == Some(node) && (number.is_none() || *number == operator.codegen)
            }
            Clue::Consumes(lower) => name.eq_ignore_ascii_case(lower),
            Clue::Named(own) => name.split(' ').next() == Some(own),
            // A command only hands its files to that operator.
            Clue::Like(_) if self.input_runs(node) && self.tree.operator(node + 1).name == "WriteFiles" => {
                false
            }
            Clue::Like(parts) => parts
                .iter()
                .any(|part| part.strip_prefix('=').map_or(name.contains(part), |whole| name == whole)),
            Clue::ShuffleWrite => is_shuffle() && self.input_runs(node),
            Clue::ShuffleRead => {
                is_reader(node) || is_shuffle() && !self.input_runs(node) && !at.parent.is_some_and(is_reader)
            }
            Clue::Compiling => false,
        }
    }

    /// Whether rows go no further in the method where it takes them: it keeps them, or is the last of its class.
    fn consumes_alone(&self, node: usize) -> bool {
        let name = &self.tree.operator(node).name;
        name == "Sort"
            || name.ends_with("Aggregate")
            || self.tree.nodes[node].parent == self.tree.nodes[node].head
    }

    /// Whether a node lies below another, with no generated class between, which would have left a frame.
    fn pulls_from(&self, from: usize, node: usize) -> bool {
        let is_passed =
            |&above: &usize| self.tree.nodes[above].head.is_none_or(|head| head == self.class_of(node));
        let is_goal = |above: usize| self.class_of(above) == self.class_of(from);
        self.tree.ancestors(node).find(|above| is_goal(*above) || !is_passed(above)).is_some_and(is_goal)
    }
}
