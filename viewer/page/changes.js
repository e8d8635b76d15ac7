// The tables of a comparison.

import { byId, cards, element, fill, muted, warnings } from "./dom.js";
import { amount, capitalized, counted, duration, percent, signed } from "./format.js";
import { matcher } from "./patterns.js";
import { state } from "./state.js";
import { table } from "./table.js";
/** @import { Column } from "./table.js" */
/** @import { Change, Comparison, Profile } from "./types.js" */

export const VERDICTS = { passed: "Passed", failed: "Failed", cannot_tell: "Cannot tell" };

/** @param {Change} change */
function growth({ before, after }) {
  return after - before;
}

/** @param {Change} change */
function direction(change) {
  if (Math.abs(growth(change)) <= change.margin) return "";
  return growth(change) > 0 ? "grew" : "shrank";
}

/** @param {Change[]} rows */
function searched(rows) {
  const test = matcher(state.search);
  return rows.filter(({ name }) => !test || test(name));
}

/** @param {Comparison} comparison */
export function rowSummary({ rows }) {
  const { length } = searched(rows);
  return length > 0 ? `Matched ${counted(length, "row")}` : "No match";
}

/** @param {Profile} profile @param {Comparison} comparison */
export function drawChanges(
  profile,
  { quantity, rowTitle, groupTitles, runs, limit, verdict, reason, scaledToMs, whole, groups, rows },
) {
  const { unit } = profile.measures[0];
  /** @param {number} size */
  const inUnit = (size) => amount(size, unit);
  /** @param {Change} change @param {(size: number) => string} format */
  const colored = (change, format) =>
    element("span", { className: direction(change) || "muted" }, signed(growth(change), format));
  /** @param {Change} change */
  const verdictCell = (change) =>
    change.verdict === "failed"
      ? element("span", { className: "badge warning" }, "over the limit")
      : element(
          "span",
          {},
          direction(change) || muted("within noise"),
          change.verdict === "cannot_tell" && ", may be over the limit",
        );
  /** @param {string} title @returns {Column<Change>[]} */
  const columns = (title) => [
    { title, cell: ({ name }) => element("span", { title: name }, name), order: ({ name }) => name },
    {
      title: "Before",
      cell: ({ before }) => inUnit(before),
      order: ({ before }) => before,
      width: 92,
      isNumber: true,
    },
    { title: "After", cell: ({ after }) => inUnit(after), order: ({ after }) => after, width: 92, isNumber: true },
    { title: "Change", cell: (change) => colored(change, inUnit), order: growth, width: 96, isNumber: true },
    {
      title: "Margin",
      cell: ({ margin }) => muted(`±${inUnit(margin)}`),
      order: ({ margin }) => margin,
      width: 96,
      isNumber: true,
    },
    {
      title: "Of baseline",
      cell: (change) => colored(change, (size) => percent(size, whole.before)),
      width: 92,
      isNumber: true,
    },
    {
      title: "Verdict",
      cell: verdictCell,
      order: (change) => Math.abs(growth(change)) * (change.verdict === "failed" ? 1e9 : direction(change) ? 1 : 1e-9),
      width: verdict && verdict !== "passed" ? 200 : 110,
    },
  ];
  fill(
    byId("changes"),
    cards([
      [`Before, ${counted(runs[0], "run")}`, inUnit(whole.before)],
      [`After, ${counted(runs[1], "run")}`, inUnit(whole.after)],
      ["Change", unit !== "percent" && colored(whole, (size) => percent(size, whole.before))],
      ["Margin", unit !== "percent" && `±${percent(whole.margin, whole.before)}`],
      [
        `Limit of ${limit}%`,
        verdict && element("span", { className: verdict === "failed" ? "grew" : "" }, VERDICTS[verdict]),
      ],
    ]),
    verdict && element("p", { id: "reason" }, `${VERDICTS[verdict]}: ${reason}`),
    !!scaledToMs &&
      element("p", {}, muted(`The runs are compared by rate: each is scaled to ${duration(scaledToMs)}.`)),
    ...warnings(profile.warnings),
    groups.length > 0 && element("h2", {}, groupTitles[0]),
    groups.length > 0 &&
      table({
        id: "changed-groups",
        columns: columns(groupTitles[1]),
        rows: groups.map((group) => ({ ...group, verdict: null })),
      }),
    element("h2", {}, capitalized(quantity)),
    table({
      id: "changed-rows",
      columns: columns(rowTitle),
      rows: searched(rows),
      sortedBy: "Verdict",
    }),
  );
}
