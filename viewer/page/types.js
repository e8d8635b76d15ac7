// The shape of the page's data, as the Rust crate writes it. Only the type checker reads this file.

/** @typedef {"ns" | "samples" | "bytes" | "percent"} Unit */
/** @typedef {"program" | "library" | "jdk" | "native" | "jvm" | "class" | "missing" | "waiting"} Kind */
/** @typedef {[number, number]} Span Milliseconds on the page's axis of time. */

/** @typedef {{ owner: string, name: string, file: string, kind: Kind }} Method An allocated or locked class has no name. */

/**
 * @typedef {object} Tree The call tree. A chain is a run of nodes within which no stack branches off or ends. Chain 0 is
 * the root, node 0.
 * @property {Int32Array} parent Of each chain.
 * @property {Int32Array} end The first chain after a chain's subtree.
 * @property {Int32Array} first The first node of each chain, and last the number of nodes.
 * @property {Int32Array} frame Of each node.
 */

/** @typedef {{ method: Int32Array, line: Float64Array }} Frames A line is 0 where unknown. */
/** @typedef {Partial<Record<Kind, number>>} ByKind By that of the innermost frame. */

/**
 * @typedef {object} Outline The first view of a large profile, as `src/outline.rs` describes it.
 * @property {number[]} drops
 * @property {number[]} methods
 * @property {{ values: number[], counts: number[] }[]} selves
 * @property {Kind[]} kinds
 * @property {ByKind[]} cellsByKind
 */

/** @typedef {{ group: number | null, thread: number | null, labels?: number, span: Span | null, freed?: true, rows: number }} CellHead */
/** @typedef {CellHead & { first: number, total: number, byKind?: ByKind }} Cell Rows that the filters take or leave together. What a level lost is negative. Only an outline has `byKind`. */
/** @typedef {{ id: string, title: string, unit: Unit, scale: number, noun: string, remark: string, isLevel: boolean, isSamples: boolean }} MeasureHead */
/** @typedef {MeasureHead & { cells: Cell[], chains: Int32Array, values: Float64Array, counts: Float64Array }} Measure */

/** @typedef {{ span: Span, resident: number | null, heap: number | null, gcUs: number | null, cpuUs: number | null }} Gauge */
/** @typedef {{ name: string, ns: number, peersNs: number }} Excess */

/** @typedef {{ ms: number, layers: number[], resident: number, used: number }} Moment Since its task began. */

/**
 * @typedef {object} Memory The counts are those of the last moment.
 * @property {Moment[]} moments
 * @property {number | null} limit
 * @property {string | null} limitedBy
 * @property {number | null} afterGc
 * @property {number | null} threads
 * @property {number | null} classes
 * @property {number | null} throttledMs
 */

/**
 * @typedef {object} Task
 * @property {string} name
 * @property {string | null} role
 * @property {number | null} group
 * @property {Span | null} span
 * @property {number | null} elapsedNs
 * @property {number | null} cpuNs
 * @property {number | null} allocated
 * @property {number | null} peakResident
 * @property {number | null} peakHeap
 * @property {number | null} gcShare
 * @property {string | null} unfinished Why its profile has no end, such as "killed" or "running".
 * @property {{ measure: string, ns: number, peersNs: number, methods: Excess[] } | null} straggler
 * @property {Record<string, string | undefined>} facts
 * @property {string[]} labels
 * @property {Gauge[]} gauges
 * @property {Memory | null} memory
 */

/** @typedef {{ text: string, isFatal: boolean, measure: string | null, method: string | null }} Finding */

/** @typedef {{ cpu: number, allocated: number, wall: number }} Costs Of wall time, only the waiting. */
/** @typedef {{ label: string, depth: number, detail: string, isGroup: boolean, isFused: boolean, stages: number[], rows: number | null, peak: number | null, costs: Costs }} Line Of a plan. */
/** @typedef {{ name: string, text: string, runs: number, elapsedMs: number, costs: Costs, plans: { ids: number[], lines: Line[] }[], rest: Line[] }} Query */

/**
 * @typedef {object} Spark
 * @property {Query[]} queries
 * @property {Costs} inTasks
 * @property {[string, number][]} outside Causes with their CPU time.
 */

/** @typedef {"passed" | "failed" | "cannot_tell"} Verdict Against the limit. */
/** @typedef {{ name: string, before: number, after: number, margin: number, verdict: Verdict | null }} Change */

/**
 * @typedef {object} Comparison
 * @property {string} quantity
 * @property {string} rowTitle
 * @property {[string, string]} groupTitles Of all, and of one.
 * @property {[number, number]} runs
 * @property {number | null} limit
 * @property {Verdict | null} verdict
 * @property {string | null} reason
 * @property {number | null} scaledToMs Where runs are compared by rate.
 * @property {[number, number]} steps What one sample adds, before and after.
 * @property {Change} whole
 * @property {Change[]} groups
 * @property {Change[]} rows
 */

/**
 * @typedef {object} Header
 * @property {string} title
 * @property {string} source
 * @property {string[]} filters The selectors that left something out.
 * @property {string[]} own The program's packages, if the user named any.
 * @property {string[]} atSafepoints The measures whose lines are not those that ran.
 * @property {[number, number][]} clock Where each stretch of the axis starts: in UTC, and on the axis.
 * @property {Finding[]} findings
 * @property {string[]} warnings
 * @property {Record<string, number>} losses
 * @property {number} durationMs
 * @property {string[]} threads
 * @property {[string, string][]} labels Each key with one of its values.
 * @property {number[][]} labelSets Those that a cell has.
 * @property {string | null} groupedBy
 * @property {string[]} groups
 * @property {Task[]} tasks
 * @property {string[]} memoryLayers
 * @property {string | null} fullestTask The one that came nearest to its limit of memory.
 * @property {Spark | null} [spark]
 * @property {Comparison | null} comparison If there is one, the measures are its after and its before.
 * @property {number} opening The measure of the first view.
 * @property {Method[]} methods
 * @property {boolean} hasLines
 * @property {number} frameCount
 * @property {number} chainCount
 * @property {Outline | null} outline
 * @property {(MeasureHead & { cells: CellHead[] })[]} measures
 */

/**
 * @typedef {object} Stacks
 * @property {Frames} frames
 * @property {Tree} tree
 * @property {Int32Array} innermost The method with which each chain ends.
 * @property {Measure[]} measures
 * @property {Outline | null} outline If they are made of it.
 */

/** @typedef {Omit<Header, "measures"> & Stacks} Profile */

export {};
