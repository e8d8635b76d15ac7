// Spark's queries, the plan of the chosen one, and the time outside tasks.

import { byId, cards, element, fill, muted } from "./dom.js";
import { amount, counted, duration, integer, percent } from "./format.js";
import { encoded } from "./labels.js";
import { go, state } from "./state.js";
import { shareBar, table } from "./table.js";
/** @import { Column } from "./table.js" */
/** @import { Costs, Line, Profile, Query, Spark } from "./types.js" */

const DEEPEST_INDENT = 24;
const MOST_IDS = 4;
const QUERY_LABEL = "spark.query_name";
const OPERATOR_LABEL = "spark.operator";

/** Each key is also the id of the measure that has its stacks. */
const COSTS = /** @type {const} */ ([
  { key: "cpu", title: "CPU", unit: "ns" },
  { key: "allocated", title: "Allocated", unit: "bytes" },
  { key: "wall", title: "Waiting", unit: "ns" },
]);

/** @param {string} query @param {string} operator @param {keyof Costs} measure */
function showGraph(query, operator, measure) {
  const unfiltered = { group: "", thread: "", from: "", to: "", zoom: "", focus: "", search: "", sort: "" };
  const labels = encoded([QUERY_LABEL, query]) + (operator && `,${encoded([OPERATOR_LABEL, operator])}`);
  go({ ...unfiltered, tab: "", labels, measure, activity: measure === "wall" ? "waiting" : "" });
}

/** The first measure in which it took anything. @param {Costs} costs */
function firstCost(costs) {
  return COSTS.find(({ key }) => costs[key] > 0)?.key;
}

/**
 * A bar for each measure that was recorded.
 * @template {{ costs: Costs }} Row
 * @param {Profile} profile
 * @param {Costs} whole
 * @param {(row: Row, measure: keyof Costs) => void} [open] Makes each figure a button.
 * @returns {Column<Row>[]}
 */
function costColumns({ measures }, whole, open) {
  return COSTS.filter(({ key }) => measures.some(({ id }) => id === key)).map(({ key, title, unit }) => ({
    title,
    width: 132,
    isNumber: true,
    order: open ? undefined : ({ costs }) => costs[key],
    cell(row) {
      const spent = row.costs[key];
      if (spent === 0) return null;
      const bar = shareBar(spent, whole[key]);
      fill(bar, amount(spent, unit), muted(` ${percent(spent, whole[key])}`));
      if (!open) return bar;
      /** @param {Event} event */
      const onclick = (event) => {
        event.stopPropagation();
        open(row, key);
      };
      return element("button", { className: "cost", title: `${title}: show the stacks`, onclick }, bar);
    },
  }));
}

/** @param {number[]} ids */
function someIds(ids) {
  return ids.slice(0, MOST_IDS).join(", ") + (ids.length > MOST_IDS ? ", …" : "");
}

/** @param {Line} line */
function operatorCell({ label, depth, detail, isGroup, isFused }) {
  const [, number, name] = /^(#\d+ )?(.*)$/s.exec(label) ?? [];
  const title = isGroup ? "What cannot be told apart of the operators that are fused into one class" : "";
  return element(
    "div",
    { className: `operator${depth > 0 ? " input" : ""}`, style: `--depth: ${Math.min(depth, DEEPEST_INDENT)}`, title },
    muted(number),
    element("span", { className: isGroup || isFused ? "fused" : "" }, name),
    muted(isGroup ? " together" : detail && ` ${detail}`),
  );
}

/** @param {Profile} profile @param {Query} query */
function planSection(profile, { name, text, costs, plans, rest }) {
  const hasStacks = profile.labels.some(([key, value]) => key === QUERY_LABEL && value === name);
  /** @param {Line} line @param {keyof Costs} [measure] */
  const open = (line, measure = firstCost(line.costs)) => measure && showGraph(name, line.label, measure);
  /** @param {Line[]} lines @param {number} at */
  const draw = (lines, at) =>
    table({
      id: `plan-${at}`,
      rows: lines,
      open: hasStacks ? open : undefined,
      columns: [
        { title: "Operator", cell: operatorCell },
        ...costColumns(profile, costs, hasStacks ? open : undefined).map((it) => ({ ...it, order: undefined })),
        { title: "Rows", cell: ({ rows }) => rows !== null && integer(rows), width: 104, isNumber: true },
        {
          title: "Peak memory",
          cell: ({ peak }) => peak !== null && amount(peak, "bytes"),
          width: 104,
          isNumber: true,
          isOptional: true,
        },
        { title: "Stage", cell: ({ stages }) => someIds(stages), width: 84, isNumber: true, isOptional: true },
      ],
    });
  const onclick = () => showGraph(name, "", firstCost(costs) ?? "cpu");
  const hasDropped = plans.some(({ lines }) => lines.slice(1).some(({ depth }) => depth === 0));
  return [
    element("h2", {}, `Plan of ${name}`),
    !!text && element("p", { className: "statement" }, text),
    element(
      "p",
      {},
      hasStacks && element("button", { id: "query-graph", className: "plain", onclick }, "Flame graph of the query"),
      muted(
        hasStacks
          ? " A figure leads to its operator's own. Shaded operators are fused into one class."
          : "This page has no stacks of so cheap a query: choose it with --label.",
        hasDropped && " A further root ran, and was then dropped from the plan.",
      ),
    ),
    ...plans.flatMap(({ ids, lines }, at) => [
      plans.length > 1 && element("p", {}, muted(`${counted(ids.length, "run")}: query ${someIds(ids)}`)),
      draw(plans.length === 1 ? [...lines, ...rest] : lines, at),
    ]),
    plans.length > 1 && rest.length > 0 && element("p", {}, muted("In any of them")),
    plans.length > 1 && rest.length > 0 && draw(rest, plans.length),
  ];
}

/** @param {Profile} profile @param {Spark} spark @param {Query} chosen */
function ranking(profile, { queries, inTasks }, chosen) {
  /** @type {Column<Query>[]} */
  const columns = [
    { title: "Query", cell: ({ name }) => name, order: ({ name }) => name },
    ...costColumns(profile, inTasks),
    {
      title: "Elapsed",
      cell: ({ elapsedMs }) => elapsedMs > 0 && duration(elapsedMs),
      order: ({ elapsedMs }) => elapsedMs,
      width: 104,
      isNumber: true,
    },
    { title: "Runs", cell: ({ runs }) => integer(runs), order: ({ runs }) => runs, width: 84, isNumber: true },
  ];
  return table({
    id: "ranking",
    columns,
    rows: queries,
    sortedBy: "CPU",
    open: ({ name }) => go({ plan: name }),
    isCurrent: (query) => query === chosen,
  });
}

/** @param {Profile} profile @param {Spark} spark */
export function drawQueries(profile, spark) {
  const { queries, inTasks, outside } = spark;
  const chosen = queries.find(({ name }) => name === state.plan) ?? queries.at(0);
  const outsideNs = outside.reduce((sum, [, ns]) => sum + ns, 0);
  const wholeNs = outsideNs + inTasks.cpu;
  const scrolled = document.getElementById("ranking")?.scrollTop ?? 0;
  fill(
    byId("queries"),
    cards([
      ["Queries", queries.length > 0 && integer(queries.length)],
      ["CPU in tasks", wholeNs > 0 && amount(inTasks.cpu, "ns")],
      ["Outside tasks", wholeNs > 0 && percent(outsideNs, wholeNs)],
    ]),
    ...(chosen ? [ranking(profile, spark, chosen), ...planSection(profile, chosen)] : []),
    outside.length > 0 && element("h2", {}, "Outside tasks"),
    outside.length > 0 &&
      table({
        id: "outside",
        rows: outside,
        columns: [
          { title: "Cause", cell: ([cause]) => cause },
          { title: "CPU", cell: ([, ns]) => amount(ns, "ns"), width: 104, isNumber: true },
          { title: "Share of all", cell: ([, ns]) => shareBar(ns, wholeNs), width: 132, isNumber: true },
        ],
      }),
  );
  document.getElementById("ranking")?.scrollTo(0, scrolled);
}
