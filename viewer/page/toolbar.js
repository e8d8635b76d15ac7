// The controls above the graph and the tables.

import { clockSpan } from "./clock.js";
import { byId, choice, element, fill, muted } from "./dom.js";
import { amount, capitalized, duration, percent, splitName } from "./format.js";
import { adjust, go, state, toggleShape } from "./state.js";
import { matchedWeight } from "./weights.js";
/** @import { Selection } from "./selection.js" */
/** @import { State } from "./state.js" */

/**
 * Offers the groups or the threads of the measure, each with its share of what else is selected.
 * @param {Selection} selection
 * @param {boolean} forGraph
 * @param {"group" | "thread"} key
 * @param {string[]} names
 * @param {string} noun
 */
function drawFilter({ measure, shares }, forGraph, key, names, noun) {
  const sums = shares[Number(forGraph)][key]();
  const whole = sums.reduce((sum, part) => sum + part, 0);
  const present = new Set(measure().cells.map((cell) => cell[key]));
  const offered = [...names.keys()].filter((part) => present.has(part) || names[part] === state[key]);
  if (key === "thread") offered.sort((a, b) => sums[b] - sums[a]);
  const select = /** @type {HTMLSelectElement} */ (byId(key));
  select.replaceChildren(element("option", { value: "" }, `All ${noun}s`));
  for (const part of offered) {
    // A long name is cut at its end, so the share comes first.
    select.append(element("option", { value: names[part] }, `${percent(sums[part], whole)} ${names[part]}`));
  }
  select.value = state[key];
  select.hidden = offered.length < 2 && !state[key];
  select.classList.toggle("chosen", !!state[key]);
  select.ariaLabel = capitalized(noun);
  select.onchange = () => go({ [key]: select.value });
}

/** How much of the graph, or of the table's stacks, the search finds. @param {Selection} selection @param {boolean} forGraph */
export function matchSummary({ profile, matches, matchNodes, weights, measure, boxes, sides }, forGraph) {
  const shape = { calls: forGraph ? boxes().calls : null, inverted: forGraph && boxes().shape.inverted };
  const nodes = matchNodes[Number(shape.inverted)]();
  const weight = matchedWeight(profile.tree, weights(), nodes, shape);
  if (weight > 0) {
    const share = shape.calls
      ? `${percent(weight, boxes().root.value)} of the focus`
      : percent(weight, weights().total[0]);
    return `Matched ${share} · ${amount(weight, measure().unit)}`;
  }
  const other = profile.comparison && Object.entries(sides()).find(([, side]) => side !== weights());
  if (other && matchedWeight(profile.tree, other[1], nodes, shape) > 0)
    return `Matched only in ${capitalized(other[0])}`;
  return matches()?.includes(true) ? "No match in this view" : "No match";
}

/** What narrows the view, each with a way to undo it. @param {Selection} selection @param {boolean} forGraph */
function chips(selection, forGraph) {
  const { profile, measure, weights } = selection;
  /** @param {string} label @param {string} title @param {Partial<State>} undo */
  const chip = (label, title, undo) => element("button", { className: "chip", title, onclick: () => go(undo) }, label);
  /** @param {string} label @param {number | undefined} method @param {Partial<State>} undo */
  const methodChip = (label, method, undo) =>
    !!method && chip(`${label}: ${splitName(profile.methods[method]).short}`, selection.names[method], undo);
  const range = selection.range();
  const [shown, whole] = [weights().total[0], selection.unfiltered()];
  const isFiltered = !!(
    state.labels ||
    state.group ||
    state.thread ||
    selection.activity() ||
    (range && !measure().isLevel)
  );
  return [
    range && chip(range.map(duration).join(" to "), clockSpan(profile, range), { from: "", to: "" }),
    ...selection.labels.choices().map(({ text, undo }) => chip(text, "Label", undo)),
    !range && (state.from || state.to) && muted(`${measure().title} has no times, so all of it is shown`),
    forGraph && methodChip("Focus", selection.focus()?.method, { focus: "", zoom: "" }),
    forGraph && methodChip("Zoom", selection.boxes().method(selection.zoomed()), { zoom: "" }),
    isFiltered && muted(`Filtered to ${percent(shown, whole)} of ${measure().title}`),
  ];
}

/** @param {Selection} selection @param {boolean} forGraph @param {() => string} summary Of a valid search. */
export function drawToolbar(selection, forGraph, summary) {
  const { profile, measure } = selection;
  const buttons = profile.measures.map(({ id, title, remark }, at) => {
    const button = choice(`measure-${id}`, title, id === measure().id, () => go({ measure: id }));
    return Object.assign(button, { title: `${remark || `Widths as ${id}.`} (${at + 1})` });
  });
  fill(byId("measures"), ...buttons);
  byId("measures").hidden = !!profile.comparison && !forGraph;
  drawFilter(selection, forGraph, "group", profile.groups, profile.groupedBy ?? "group");
  drawFilter(selection, forGraph, "thread", profile.groupedBy === "thread" ? [] : profile.threads, "thread");
  selection.labels.draw(selection.shares[Number(forGraph)].labels());

  const activities = ["", "running", "waiting"].map((activity) =>
    choice(`activity-${activity}`, capitalized(activity || "all"), activity === selection.activity(), () =>
      go({ activity }),
    ),
  );
  fill(byId("activities"), ...activities);
  byId("activities").hidden = !selection.hasWaits();

  byId("shape").hidden = !forGraph;
  byId("lines").hidden = !selection.hasLines();
  for (const flag of /** @type {const} */ (["inverted", "lines"])) {
    Object.assign(byId(flag), { ariaPressed: String(!!state[flag]), onclick: () => toggleShape(flag) });
  }
  fill(byId("chips"), ...chips(selection, forGraph));

  const search = /** @type {HTMLInputElement} */ (byId("search"));
  if (search.value !== state.search) search.value = state.search;
  search.oninput = () => adjust({ search: search.value });
  fill(byId("matched"), state.search.trim() && (selection.matches() ? summary() : "Not a valid regex"));
}
