// What the state selects from the profile. Each result is kept until something that it depends on changes.

import { Boxes } from "./boxes.js";
import { fullName } from "./format.js";
import { labelFilter } from "./labels.js";
import { inPackages, matcher } from "./patterns.js";
import { cached, state } from "./state.js";
import { findInChains, under } from "./tree.js";
import { charges, isWaiting, matchFinder, selfByMethod, totalByMethod, weigh } from "./weights.js";
/** @import { Cell, Profile, Span } from "./types.js" */

/** @typedef {ReturnType<typeof select>} Selection */

/** @param {Profile} profile Its stacks may be replaced, which all results follow because they depend on the measure. */
export function select(profile) {
  const { methods } = profile;
  const names = methods.map(fullName);
  const opening = () => profile.measures[profile.opening];
  const measure = () => profile.measures.find(({ id }) => id === state.measure) ?? opening();

  /** @param {string} name */
  const methodNamed = (name) => Math.max(names.indexOf(name, 1), 0);

  const guessedKinds = methods.map(({ kind }) => kind);
  /** The packages that the user calls their own. It also sets the kinds of the methods by them. */
  const ownPackages = cached(
    () => [state.own],
    () => {
      const packages = state.own.match(/[^\s,]+/g) ?? profile.own;
      const isOwn = inPackages(packages);
      guessedKinds.forEach((kind, at) => {
        if (!["program", "library", "jdk"].includes(kind)) return;
        if (packages.length === 0) methods[at].kind = kind;
        else methods[at].kind = isOwn(methods[at].owner) ? "program" : kind === "program" ? "library" : kind;
      });
      return { packages };
    },
  );

  const labels = labelFilter(profile);

  /** @param {Cell} cell @param {"group" | "thread" | "labels"} [anyOf] */
  const inLane = (cell, anyOf) => (anyOf === "labels" || labels.has(cell)) && inParts(cell, anyOf);
  /** @param {Cell} cell @param {string} [anyOf] */
  const inParts = ({ group, thread }, anyOf) =>
    (!state.group || anyOf === "group" || profile.groups[group ?? -1] === state.group) &&
    (!state.thread || anyOf === "thread" || profile.threads[thread ?? -1] === state.thread);

  const isTimed = cached(
    () => [measure()],
    () => measure().cells.some((cell) => cell.span),
  );

  /** The selected time in ms. Measures differ in their slices, so it moves to the nearest edges of this one's. */
  const range = cached(
    () => [measure(), state.from, state.to],
    () => {
      if (!isTimed() || !(state.from || state.to)) return null;
      const [from, to] = [Number(state.from) * 1000 || 0, Number(state.to) * 1000 || profile.durationMs];
      const [first, last] = [from, to].map(
        (time) => measure().cells.find(({ span }) => span && span[0] < time && time < span[1])?.span ?? [time, time],
      );
      const start = from - first[0] <= first[1] - from ? first[0] : first[1];
      const end = to - last[0] < last[1] - to ? last[0] : last[1];
      return /** @type {Span} */ (start < end ? [start, end] : [first[0], last[1]]);
    },
  );

  const cellsInRange = cached(
    () => [measure(), range()],
    () => {
      const limits = range();
      if (!limits) return measure().cells;
      // What a level reached before the range is still there within it.
      const [from, to] = [measure().isLevel ? 0 : limits[0], limits[1]];
      return measure().cells.filter(({ span }) => span && span[0] + span[1] >= 2 * from && span[0] + span[1] <= 2 * to);
    },
  );
  const cells = cached(
    () => [cellsInRange(), state.labels, state.group, state.thread],
    () => cellsInRange().filter((cell) => inLane(cell)),
  );

  const hasWaits = () => measure().id === "wall" && methods.some(({ kind }) => kind === "waiting");
  const activity = () => (hasWaits() && ["running", "waiting"].includes(state.activity) ? state.activity : "");
  /** Chooses stacks by the chain with which they end, unless all count. */
  const byActivity = cached(
    () => [activity()],
    () => {
      const waits = activity() === "waiting";
      return activity() ? (/** @type {number} */ chain) => isWaiting(profile, chain) === waits : undefined;
    },
  );

  /** @param {"values" | "counts"} column */
  const weighed = (column) =>
    cached(
      () => [cells(), byActivity()],
      () => weigh(profile.tree, measure(), cells(), column, byActivity()),
    );
  const [weights, counts] = [weighed("values"), weighed("counts")];

  /** Both sides of a comparison, whichever of them sets the widths. */
  const sides = cached(
    () => [cells()],
    () => {
      const [after, before] = profile.measures.map((side) =>
        side === measure() ? weights() : weigh(profile.tree, side, side.cells, "values"),
      );
      return { before, after };
    },
  );

  /** The method at which the graph is rooted, with the chains that end at or below it. None in a measure that lacks it. */
  const focus = cached(
    () => [measure(), state.focus],
    () => {
      const method = methodNamed(state.focus);
      if (!method) return null;
      const calls = findInChains(profile, (it) => it === method, "outermost");
      const chains = under(profile.tree, calls);
      return measure().chains.some((chain) => chains[chain]) ? { method, chains } : null;
    },
  );

  const atSafepoints = () => profile.atSafepoints.includes(measure().id);
  const hasLines = () => profile.hasLines && !atSafepoints();

  const boxes = cached(
    () => [weights(), state.inverted, state.lines, focus()],
    () =>
      new Boxes(profile, weights(), {
        inverted: !!state.inverted,
        lines: !!state.lines && hasLines(),
        focus: focus()?.method ?? 0,
      }),
  );
  const zoomed = cached(
    () => [boxes(), state.zoom],
    () => boxes().find(state.zoom ? state.zoom.split(".").map(Number) : []),
  );

  /** Each cell with its weight, under all choices but one. @param {"group" | "thread" | "labels"} key @param {boolean} forGraph @returns {[Cell, number][]} */
  function weighCells(key, forGraph) {
    const { chains, values } = measure();
    const [isKept, focused] = [byActivity(), forGraph ? focus()?.chains : undefined];
    return cellsInRange()
      .filter((cell) => inLane(cell, key))
      .map((cell) => {
        let sum = isKept || focused ? 0 : cell.total;
        for (let row = cell.first; (isKept || focused) && row < cell.first + cell.rows; row++) {
          if ((isKept?.(chains[row]) ?? true) && (focused?.[chains[row]] ?? true)) sum += values[row];
        }
        return [cell, sum];
      });
  }

  /** The weight of each group or thread under all other choices, and last that of the rest. @param {"group" | "thread"} key @param {boolean} forGraph */
  const sharesBy = (key, forGraph) =>
    cached(
      () => [cells(), byActivity(), forGraph && focus()],
      () => {
        const sums = new Float64Array((key === "group" ? profile.groups : profile.threads).length + 1);
        for (const [cell, weight] of weighCells(key, forGraph)) sums[cell[key] ?? sums.length - 1] += weight;
        return sums;
      },
    );
  /** For the tables, and for the graph. */
  const shares = [false, true].map((forGraph) => ({
    group: sharesBy("group", forGraph),
    thread: sharesBy("thread", forGraph),
    labels: cached(
      () => [cells(), byActivity(), forGraph && focus()],
      () => (profile.labels.length > 0 ? weighCells("labels", forGraph) : []),
    ),
  }));

  /** What there would be without any filter. A level has no sum over time, so there it is that of the same moment. */
  const unfiltered = () =>
    (measure().isLevel ? cellsInRange() : measure().cells).reduce((sum, { total }) => sum + total, 0);

  const isNarrowed = () => !!(state.labels || state.group || state.thread || activity() || range());
  const rootName = () => (profile.filters.length > 0 || isNarrowed() || focus() ? "Selection" : "All");

  const byMethod = cached(
    () => [weights()],
    () => ({
      self: selfByMethod(profile, weights()),
      count: selfByMethod(profile, counts()),
      total: totalByMethod(profile, weights()),
    }),
  );
  const charged = cached(
    () => [weights(), ownPackages()],
    () => charges(profile, weights()),
  );

  /** For each method, whether the search finds it. Null while there is no valid search. */
  const matches = cached(
    () => [state.search],
    () => {
      const test = state.search.trim() ? matcher(state.search) : null;
      return test && names.map((name, method) => method > 0 && test(name));
    },
  );

  /** The match in each chain that a graph comes to last: top down, and inverted. */
  const matchNodes = /** @type {const} */ (["innermost", "outermost"]).map((which) =>
    cached(
      () => [matches(), profile.tree],
      () => {
        const found = matches() ?? [];
        return findInChains(profile, (method) => !!found[method], which);
      },
    ),
  );

  const leadsToMatch = cached(
    () => [matches(), weights(), state.inverted],
    () => matches() && matchFinder(profile.tree, weights(), matchNodes[state.inverted ? 1 : 0](), !!state.inverted),
  );

  return {
    ...{ profile, names, methodNamed, opening, measure, ownPackages, inLane, isTimed, range, hasWaits, activity },
    ...{ byActivity, weights, counts, sides, focus, atSafepoints, hasLines, boxes, zoomed, shares, unfiltered },
    ...{ rootName, byMethod, charged, matches, matchNodes, leadsToMatch, labels },
  };
}
