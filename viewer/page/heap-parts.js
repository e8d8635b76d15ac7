// What the tabs of a heap's page have in common.

import { element, muted } from "./dom.js";
import { amount, counted, integer } from "./format.js";
import { matcher } from "./patterns.js";
import { state } from "./state.js";
import { shareBar } from "./table.js";
/** @import { Column } from "./table.js" */

/** @param {number} bytes */
export function size(bytes) {
  return amount(bytes, "bytes");
}

/** `5,000 × a.Entry`, or only the name for one. @param {number} count @param {string} name */
export function times(count, name) {
  return count === 1 ? name : `${integer(count)} × ${name}`;
}

/** Lines of code or steps of a path, one below the other. @param {string[]} texts */
export function steps(texts) {
  return texts.length > 0 && element("div", { className: "steps" }, ...texts.map((text) => element("div", {}, text)));
}

/** @template Row @param {string} title @param {(row: Row) => number} figure @returns {Column<Row>} */
export function sizeColumn(title, figure) {
  return { title, cell: (row) => size(figure(row)), order: figure, width: 100, isNumber: true };
}

/** @template Row @param {string} title @param {(row: Row) => number} figure @returns {Column<Row>} */
export function countColumn(title, figure) {
  return { title, cell: (row) => integer(figure(row)), order: figure, width: 104, isNumber: true, isOptional: true };
}

/** @template Row @param {(row: Row) => number} figure @param {number} whole @returns {Column<Row>} */
export function shareColumn(figure, whole) {
  return { title: "%", cell: (row) => shareBar(figure(row), whole), width: 90, isNumber: true };
}

/** Those in which the search finds a text. @template Row @param {Row[]} rows @param {(row: Row) => (string | undefined)[]} texts */
export function found(rows, texts) {
  const test = state.search.trim() ? matcher(state.search) : null;
  return test ? rows.filter((row) => texts(row).some((text) => text && test(text))) : rows;
}

/** @param {unknown[]} rows @param {string} noun */
export function matchedRows({ length }, noun) {
  return length > 0 ? `Matched ${counted(length, noun)}` : "No match";
}

/** @param {string} text */
export function remark(text) {
  return element("p", {}, muted(text));
}
