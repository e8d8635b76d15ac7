// What is known about the run, and what was lost.

import { byId, cards, definitions, element, fill, muted, warnings } from "./dom.js";
import { amount, counted, duration, integer, percent } from "./format.js";
import { AT_SAFEPOINTS } from "./methods.js";
import { methodAt } from "./tree.js";
import { waitingTotal } from "./weights.js";
/** @import { Measure, Profile, Task } from "./types.js" */

const FACT_TITLES = {
  main: "Program",
  jvm: "JVM",
  host: "Host",
  pid: "Process",
  container: "Container",
  attempt: "Attempt",
  application: "Application",
  executor: "Executor",
  started: "Started",
  ended: "End",
  sampler: "Sampler",
  wall_sampler: "Wall sampler",
  debug_info: "Precision",
  depth: "Depth",
  agent: "Agent",
};
const MOST_LISTED = 3;
const LATE_START = "in code compiled before the agent started, an inlined method may count as its caller";

/** @param {Task} task @param {string} key */
function factOf({ facts, unfinished }, key) {
  const value = facts[key];
  if (key === "ended" && unfinished) return unfinished;
  if (key === "debug_info") return value && LATE_START;
  const time = key === "started" && new Date(Number(value)).toJSON();
  return time ? `${time.slice(0, 19).replace("T", " ")} UTC` : value;
}

/** @param {(string | undefined)[]} values */
function someOf(values) {
  const distinct = [...new Set(values.filter(Boolean))];
  const more = distinct.length - MOST_LISTED;
  return distinct.slice(0, MOST_LISTED).join(", ") + (more > 0 ? ` and ${integer(more)} more` : "");
}

/** @param {Task[]} tasks @returns {[string, string][]} */
export function factsOf(tasks) {
  /** @type {[string, string][]} */
  const facts = Object.entries(FACT_TITLES).map(([key, title]) => [
    title,
    someOf(tasks.map((task) => factOf(task, key))),
  ]);
  return [...facts, ["Labels", [...new Set(tasks.flatMap(({ labels }) => labels))].join(", ")]];
}

/** @param {Measure} measure */
export function totalOf({ cells }) {
  return cells.reduce((sum, { total }) => sum + total, 0);
}

/** What each measure booked to made-up frames that say a stack is missing or cut. @param {Profile} profile */
function missingStacks(profile) {
  const { tree, methods, measures } = profile;
  /** @type {[string, string][]} */
  const found = [];
  for (let top = 1; top < tree.end.length; top = tree.end[top]) {
    const { kind, owner, name } = methods[methodAt(profile, tree.first[top])];
    for (const measure of kind === "missing" ? measures : []) {
      const { chains, values } = measure;
      const sum = values.reduce(
        (sum, value, row) => (chains[row] >= top && chains[row] < tree.end[top] ? sum + value : sum),
        0,
      );
      const figure = `${amount(sum, measure.unit)}, or ${percent(sum, totalOf(measure))} of ${measure.title}`;
      if (sum > 0) found.push([name ? `${owner}.${name}` : owner, figure]);
    }
  }
  return found;
}

/** @param {Profile} profile */
export function drawFacts(profile) {
  const { tasks, measures, durationMs } = profile;
  const only = tasks.length === 1 ? tasks[0] : null;
  /** @type {[string, string][]} */
  const dropped = Object.entries(profile.losses).map(([kind, count]) => [kind, `${counted(count, "event")} dropped`]);
  const losses = [...missingStacks(profile), ...dropped];
  const wall = measures.find(({ id }) => id === "wall");
  const waited = wall ? waitingTotal(profile, wall) : 0;
  fill(
    byId("facts"),
    cards([
      ["Elapsed", durationMs > 0 && duration(durationMs)],
      ...measures.map(
        (measure) => /** @type {[string, string]} */ ([measure.title, amount(totalOf(measure), measure.unit)]),
      ),
      ["Waiting", !!wall && waited > 0 && `${percent(waited, totalOf(wall))} of Wall`],
      ["Peak resident", !!only?.peakResident && amount(only.peakResident, "bytes")],
      ["Peak heap", !!only?.peakHeap && amount(only.peakHeap, "bytes")],
      ["GC pauses", typeof only?.gcShare === "number" && percent(only.gcShare, 1)],
    ]),
    ...warnings(profile.warnings),
    element("h2", {}, only ? "Run" : counted(tasks.length, "run")),
    definitions([["Read from", profile.source], ...factsOf(tasks)]),
    element("h2", {}, "Measures"),
    definitions(
      measures.map(({ id, title, remark }) => [
        title,
        profile.atSafepoints.includes(id) ? `${remark} ${AT_SAFEPOINTS}` : remark,
      ]),
    ),
    element("h2", {}, "Losses"),
    losses.length > 0 ? definitions(losses) : muted("None recorded."),
  );
}
