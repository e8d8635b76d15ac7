// A job: the whole, its stages, and the table of its tasks.

import { byId, cards, definitions, element, fill, muted } from "./dom.js";
import { factsOf, totalOf } from "./facts.js";
import { amount, capitalized, duration, integer, percent, splitName } from "./format.js";
import { go, state } from "./state.js";
import { shareBar, table } from "./table.js";
/** @import { Column } from "./table.js" */
/** @import { Cell, Measure, Profile, Task, Unit } from "./types.js" */

const HOTTEST_SHOWN = 3;

/** @param {Profile} profile @param {Measure} measure @param {Cell[]} cells */
function hottestMethods(profile, { chains, values }, cells) {
  /** @type {Map<number, number>} */
  const sums = new Map();
  let whole = 0;
  for (const { first, rows, total } of cells) {
    whole += total;
    for (let row = first; row < first + rows; row++) {
      const method = profile.innermost[chains[row]];
      sums.set(method, (sums.get(method) ?? 0) + values[row]);
    }
  }
  const hottest = [...sums].sort((a, b) => b[1] - a[1]).slice(0, HOTTEST_SHOWN);
  const parts = hottest.flatMap(([method, sum]) => [
    splitName(profile.methods[method]).short,
    muted(`\u00a0${percent(sum, whole)}\u2003`),
  ]);
  return parts.length > 0 && element("span", {}, ...parts);
}

/** @param {Profile} profile @param {Measure} main */
function groupTable(profile, main) {
  const { groups, measures, groupedBy } = profile;
  /** @param {Measure} measure @param {number} group */
  const cellsOf = ({ cells }, group) => cells.filter((cell) => cell.group === group);
  /** @param {Measure} measure @param {number} group */
  const sumOf = (measure, group) => totalOf({ ...measure, cells: cellsOf(measure, group) });
  /** @param {Measure} measure @returns {Column<number>} */
  const sumColumn = (measure) => ({
    title: measure.title,
    cell: (group) => cellsOf(measure, group).length > 0 && amount(sumOf(measure, group), measure.unit),
    width: measure.unit === "samples" ? 130 : 90,
    isNumber: true,
  });
  /** @type {Column<number>[]} */
  const columns = [
    {
      title: capitalized(groupedBy ?? ""),
      cell: (group) => groups[group],
      width: groupedBy === "stage" ? 130 : undefined,
    },
    { title: "Share", cell: (group) => shareBar(sumOf(main, group), totalOf(main)), width: 80, isNumber: true },
    ...measures.map(sumColumn),
    { title: `Most self ${main.title}`, cell: (group) => hottestMethods(profile, main, cellsOf(main, group)) },
  ];
  return table({
    id: "groups",
    columns,
    rows: [...groups.keys()],
    open: (group) => go({ tab: "", group: groups[group], zoom: "" }),
  });
}

/** @param {Task} task @param {number} durationMs */
function lifetime({ span, straggler }, durationMs) {
  if (!span) return null;
  const style = `margin-left: ${(100 * span[0]) / durationMs}%; width: ${(100 * (span[1] - span[0])) / durationMs}%`;
  const bar = element("span", { className: straggler ? "late" : "", style });
  return element("span", { className: "lifetime", title: span.map(duration).join(" to ") }, bar);
}

/** @param {Profile} profile */
function taskTable({ tasks, durationMs }) {
  /**
   * A column of figures, or none if no task has one.
   * @param {string} title
   * @param {"elapsedNs" | "cpuNs" | "allocated" | "peakResident" | "peakHeap" | "gcShare"} key
   * @param {Unit} [unit]
   * @returns {Column<Task>[]}
   */
  function figure(title, key, unit) {
    /** @param {Task} task */
    const cell = ({ [key]: value }) => value !== null && (unit ? amount(value, unit) : percent(value, 1));
    const column = {
      title,
      cell,
      order: (/** @type {Task} */ task) => task[key] ?? -1,
      width: unit ? 24 + 8 * Math.max(title.length, 8) : 66,
      isNumber: true,
    };
    return tasks.some((task) => task[key] !== null) ? [column] : [];
  }
  /** @param {Task} task */
  const marks = ({ straggler, unfinished }) =>
    (straggler || unfinished) &&
    element(
      "span",
      {},
      straggler && element("span", { className: "badge warning" }, "straggler"),
      unfinished && element("span", { className: "badge" }, unfinished),
    );
  /** @type {Column<Task>[]} */
  const columns = [
    {
      title: "Task",
      cell: ({ name }) => element("span", { title: name }, name),
      order: ({ name }) => name,
    },
    { title: "Role", cell: ({ role }) => role, order: ({ role }) => role ?? "", width: 80 },
    ...figure("Elapsed", "elapsedNs", "ns"),
    ...figure("CPU", "cpuNs", "ns"),
    ...figure("Allocated", "allocated", "bytes"),
    ...figure("Peak resident", "peakResident", "bytes"),
    ...figure("Peak heap", "peakHeap", "bytes"),
    ...figure("GC", "gcShare"),
    {
      title: "Marks",
      cell: marks,
      order: ({ straggler, unfinished }) => (straggler ? 2 : 0) + Number(!!unfinished),
      width: 146,
    },
    { title: "When", cell: (task) => lifetime(task, durationMs), order: ({ span }) => -(span?.[0] ?? 0), width: 140 },
  ];
  return table({
    id: "all-tasks",
    columns,
    rows: tasks,
    sortedBy: "Elapsed",
    open: ({ name }) => go({ task: name === state.task ? "" : name }),
    isCurrent: ({ name }) => name === state.task,
  });
}

/** @param {Task} task */
function stragglerNote({ name, straggler }) {
  if (!straggler) return null;
  /** @param {{ ns: number, peersNs: number }} times */
  const against = ({ ns, peersNs }) => `${amount(ns, "ns")} against ${amount(peersNs, "ns")}`;
  const causes = straggler.methods.map((method) => element("div", {}, method.name, muted(` ${against(method)}`)));
  return element(
    "div",
    { className: "straggler" },
    element("strong", {}, name),
    ` ${straggler.measure} ${against(straggler)} for its peers`,
    ...(causes.length > 0 ? causes : [element("div", {}, muted("No method stands out, so it may have waited."))]),
  );
}

/** @param {Profile} profile @param {Task} task */
function taskDetails({ groupedBy }, task) {
  const onclick = () => go({ tab: "", group: task.name, zoom: "" });
  const graph =
    groupedBy === "task"
      ? element("button", { className: "plain", onclick }, "Flame graph of this task")
      : muted("For its own flame graph, run hprofrs view with --task or --group-by task.");
  return element("aside", {}, element("h2", {}, task.name), definitions(factsOf([task])), element("p", {}, graph));
}

/** @param {Profile} profile @param {Measure} main The one that the groups' shares are of. */
export function drawJob(profile, main) {
  const { tasks, measures, groups, durationMs } = profile;
  const stragglers = tasks.filter(({ straggler }) => straggler);
  const chosen = tasks.find(({ name }) => name === state.task);
  fill(
    byId("job-tables"),
    cards([
      ["Tasks", integer(tasks.length)],
      ["Elapsed", durationMs > 0 && duration(durationMs)],
      ...measures.map(
        (measure) => /** @type {[string, string]} */ ([measure.title, amount(totalOf(measure), measure.unit)]),
      ),
      ["Stragglers", integer(stragglers.length)],
      ["Killed", integer(tasks.filter(({ unfinished }) => unfinished === "killed").length)],
    ]),
    groups.length > 0 && element("h2", {}, `By ${profile.groupedBy}`),
    groups.length > 0 && groupTable(profile, main),
    stragglers.length > 0 && element("h2", {}, "Stragglers"),
    element("div", { id: "stragglers" }, ...stragglers.map(stragglerNote)),
    element("h2", {}, "Tasks"),
    taskTable(profile),
  );
  fill(byId("task-details"), chosen && taskDetails(profile, chosen));
}
