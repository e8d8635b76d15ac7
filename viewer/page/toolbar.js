// The controls above the graph and the tables.

import { byId, choice, element, fill } from "./dom.js";
import { amount, capitalized, duration, percent } from "./format.js";
import { adjust, go, state, toggleShape } from "./state.js";
/** @import { Selection } from "./selection.js" */
/** @import { State } from "./state.js" */

/**
 * Offers the groups or the threads, each with its share of the measure.
 * @param {Selection} selection
 * @param {"group" | "thread"} key
 * @param {string[]} names
 * @param {string} noun
 */
function drawFilter({ measure }, key, names, noun) {
  const sums = names.map(() => 0);
  let whole = 0;
  for (const { [key]: part, total } of measure().cells) {
    whole += total;
    if (part !== null) sums[part] += total;
  }
  const offered = [...names.keys()].filter((part) => sums[part] > 0 || names[part] === state[key]);
  if (key === "thread") offered.sort((a, b) => sums[b] - sums[a]);
  const select = /** @type {HTMLSelectElement} */ (byId(key));
  const options = offered.map((part) =>
    element("option", { value: names[part] }, `${names[part]} (${percent(sums[part], whole)})`),
  );
  select.replaceChildren(element("option", { value: "" }, `All ${noun}s`));
  for (const option of options) select.append(option);
  select.value = state[key];
  select.hidden = offered.length < 2 && !state[key];
  select.ariaLabel = capitalized(noun);
  select.onchange = () => go({ [key]: select.value });
}

/** @param {Selection} selection */
function matchSummary({ matches, matchedWeight, weights, measure }) {
  if (!state.search) return "";
  if (!matches()) return "Not a valid regex";
  if (matchedWeight() === 0) return "No match";
  return `Matched ${percent(matchedWeight(), weights().total[0])} · ${amount(matchedWeight(), measure().unit)}`;
}

/** @param {Selection} selection @param {boolean} forGraph */
export function drawToolbar(selection, forGraph) {
  const { profile, measure } = selection;
  const buttons = profile.measures.map(({ id, title, remark }, at) => {
    const button = choice(`measure-${id}`, title, id === measure().id, () => go({ measure: id }));
    return Object.assign(button, { title: `${remark || `Widths as ${id}.`} (${at + 1})` });
  });
  fill(byId("measures"), ...buttons);
  byId("measures").hidden = !!profile.comparison && !forGraph;
  drawFilter(selection, "group", profile.groups, profile.groupedBy ?? "group");
  drawFilter(selection, "thread", profile.groupedBy === "thread" ? [] : profile.threads, "thread");

  const activities = ["", "running", "waiting"].map((activity) =>
    choice(`activity-${activity}`, capitalized(activity || "all"), activity === state.activity, () => go({ activity })),
  );
  fill(byId("activities"), ...activities);
  byId("activities").hidden = !selection.hasWaits();

  byId("shape").hidden = !forGraph;
  byId("lines").hidden = !profile.frames.line.some(Boolean);
  for (const flag of /** @type {const} */ (["inverted", "lines"])) {
    Object.assign(byId(flag), { ariaPressed: String(!!state[flag]), onclick: () => toggleShape(flag) });
  }

  /** @param {string} label @param {Partial<State>} undo */
  const chip = (label, undo) => element("button", { className: "chip", title: label, onclick: () => go(undo) }, label);
  const range = selection.range();
  fill(
    byId("chips"),
    range && chip(`${duration(range[0])} to ${duration(range[1])}`, { from: "", to: "" }),
    forGraph && !!state.focus && chip(`Focus: ${state.focus}`, { focus: "", zoom: "" }),
    forGraph && !!state.zoom && chip("Zoom", { zoom: "" }),
  );

  const search = /** @type {HTMLInputElement} */ (byId("search"));
  if (search.value !== state.search) search.value = state.search;
  search.oninput = () => adjust({ search: search.value });
  fill(byId("matched"), matchSummary(selection));
}
