// The filter by the labels of threads. It holds one value for each chosen key.

import { byId, element } from "./dom.js";
import { percent } from "./format.js";
import { cached, go, state } from "./state.js";
/** @import { Cell, Profile } from "./types.js" */

/** As the URL has it. @param {[string, string]} label */
export const encoded = (label) => label.map(encodeURIComponent).join(":");
/** @param {string} label */
const keyOf = (label) => label.split(":")[0];
const chosen = () => state.labels.split(",").filter(Boolean);

/** @param {Profile} profile */
export function labelFilter({ labels, labelSets }) {
  const names = labels.map(encoded);
  /** For each set, and last for none, the chosen labels that it lacks. */
  const lacking = cached(
    () => [state.labels],
    () => [...labelSets, []].map((set) => chosen().filter((label) => !set.some((at) => names[at] === label))),
  );
  /** @param {Cell} cell */
  const lackedBy = (cell) => lacking()[cell.labels ?? labelSets.length];

  /** Offers each value, with its share of what else is selected. @param {[Cell, number][]} weighed */
  function draw(weighed) {
    const sums = new Float64Array(labels.length);
    const keys = [...new Set(labels.map(([key]) => key))].sort();
    const wholes = new Map(keys.map((key) => [encodeURIComponent(key), 0]));
    for (const [cell, weight] of weighed) {
      const lacked = lackedBy(cell);
      /** @param {string} key */
      const counts = (key) => lacked.every((label) => keyOf(label) === key);
      for (const [key, sum] of wholes) if (counts(key)) wholes.set(key, sum + weight);
      for (const at of labelSets[cell.labels ?? -1] ?? []) if (counts(keyOf(names[at]))) sums[at] += weight;
    }
    const largestFirst = [...labels.keys()].filter((at) => sums[at] > 0).sort((a, b) => sums[b] - sums[a]);
    /** @param {number} at */
    const option = (at) =>
      element(
        "option",
        { value: names[at] },
        `${percent(sums[at], wholes.get(keyOf(names[at])) ?? 0)} ${labels[at][1]}`,
      );
    const groups = keys.map((key) =>
      element("optgroup", { label: key }, ...largestFirst.filter((at) => labels[at][0] === key).map(option)),
    );
    const select = /** @type {HTMLSelectElement} */ (byId("labels"));
    select.replaceChildren(element("option", { value: "" }, "Label…"), ...groups.filter((group) => group.firstChild));
    select.hidden = labels.length === 0;
    select.onchange = () =>
      go({ labels: [...chosen().filter((label) => keyOf(label) !== keyOf(select.value)), select.value].join(",") });
  }

  /** Each chosen label's text, with the state that is without it. */
  const choices = () =>
    chosen().map((label) => ({
      text: labels[names.indexOf(label)]?.join(":") ?? label,
      undo: {
        labels: chosen()
          .filter((other) => other !== label)
          .join(","),
      },
    }));

  return { has: (/** @type {Cell} */ cell) => lackedBy(cell).length === 0, draw, choices };
}
