// Sums over the call tree. All nodes of a chain have one total, and only its last has a self figure.

import { callerOf, findInChains, lastNode, methodAt, under } from "./tree.js";
/** @import { Cell, Kind, Measure, Profile, Tree } from "./types.js" */

/** @typedef {{ self: Float64Array, total: Float64Array }} Weights A figure for each chain. */

/**
 * @param {Tree} tree
 * @param {Measure} measure
 * @param {Cell[]} cells
 * @param {"values" | "counts"} column
 * @param {(chain: number) => boolean} [isKept] Chooses stacks by the chain with which they end.
 * @returns {Weights}
 */
export function weigh({ parent }, measure, cells, column, isKept) {
  const { chains, [column]: figures } = measure;
  const self = new Float64Array(parent.length);
  for (const { first, rows } of cells) {
    for (let row = first; row < first + rows; row++) self[chains[row]] += figures[row];
  }
  for (let chain = 0; isKept && chain < self.length; chain++) if (!isKept(chain)) self[chain] = 0;
  const total = self.slice();
  for (let chain = parent.length - 1; chain > 0; chain--) total[parent[chain]] += total[chain];
  return { self, total };
}

/** Sums by key, in which a stack counts once, however often it recurses. Chains must come in their order. */
class Totals {
  /** @param {Tree} tree @param {Weights} weights @param {number} keyCount */
  constructor({ end }, { total }, keyCount) {
    this.end = end;
    this.total = total;
    this.sums = new Float64Array(keyCount);
    this.countedUntil = new Int32Array(keyCount);
  }

  /** @param {number} key @param {number} chain */
  add(key, chain) {
    if (this.countedUntil[key] > chain) return;
    this.sums[key] += this.total[chain];
    this.countedUntil[key] = this.end[chain];
  }
}

/** For each method, the weight of the stacks that have it. @param {Profile} profile @param {Weights} weights */
export function totalByMethod({ tree, methods, frames: { method } }, weights) {
  const { end, first, frame } = tree;
  const totals = new Totals(tree, weights, methods.length);
  for (let chain = 1; chain < end.length; chain = weights.total[chain] > 0 ? chain + 1 : end[chain]) {
    if (weights.total[chain] === 0) continue;
    for (let node = first[chain]; node < first[chain + 1]; node++) totals.add(method[frame[node]], chain);
  }
  return totals.sums;
}

/** Of the methods that have any weight. @param {Profile} profile @param {Weights} weights @returns {Kind[]} */
export function kindsPresent({ tree: { first, frame }, methods, frames, outline }, { total }) {
  if (outline) return outline.kinds;
  const kinds = [...new Set(methods.slice(1).map(({ kind }) => kind))];
  const bitOfMethod = methods.map(({ kind }) => 1 << kinds.indexOf(kind));
  const bits = frames.method.map((method) => bitOfMethod[method]);
  let found = 0;
  for (let chain = 1; chain < total.length && found !== (1 << kinds.length) - 1; chain++) {
    if (total[chain] > 0) for (let node = first[chain]; node < first[chain + 1]; node++) found |= bits[frame[node]];
  }
  return kinds.filter((_, at) => found & (1 << at));
}

/** @param {Profile} profile @param {number} chain With which a stack ends. */
export function isWaiting(profile, chain) {
  return profile.methods[profile.innermost[chain]].kind === "waiting";
}

/** @param {Profile} profile @param {Measure} measure */
export function waitingTotal(profile, { chains, values }) {
  return values.reduce((sum, value, row) => (isWaiting(profile, chains[row]) ? sum + value : sum), 0);
}

/** If the stack that ends with a chain ends in an allocated or locked class, the method above that. Else 0. @param {Profile} profile @param {number} chain */
export function methodAboveClass(profile, chain) {
  const { tree, methods } = profile;
  const isClass = methods[profile.innermost[chain]].kind === "class";
  return isClass ? methodAt(profile, callerOf(tree, lastNode(tree, chain), chain)) : 0;
}

/**
 * The self weight of each method. What ends in a class also counts for the method above it.
 * @param {Profile} profile
 * @param {Weights} weights
 */
export function selfByMethod(profile, { self }) {
  const sums = new Float64Array(profile.methods.length);
  for (let chain = 1; chain < self.length; chain++) {
    if (self[chain] === 0) continue;
    sums[profile.innermost[chain]] += self[chain];
    const above = methodAboveClass(profile, chain);
    if (above) sums[above] += self[chain];
  }
  return sums;
}

/**
 * Charges each stack to the innermost of the program's own methods on it. `mostlyIn` has, for such a method, the callee
 * under which more than half of that lies.
 * @param {Profile} profile
 * @param {Weights} weights
 */
export function charges(profile, { self }) {
  const { tree, methods } = profile;
  const [sums, mostlyIn] = [new Float64Array(methods.length), new Int32Array(methods.length)];
  const own = findInChains(profile, (method) => methods[method].kind === "program", "innermost");
  /** For the end of each chain, the own method that pays for it, and the callee through which. */
  const [payer, entry] = [new Int32Array(self.length), new Int32Array(self.length)];
  /** @type {Map<number, number>} */
  const byCall = new Map();
  for (let chain = 1; chain < self.length; chain++) {
    payer[chain] = own[chain] ? methodAt(profile, own[chain]) : payer[tree.parent[chain]];
    entry[chain] = own[chain] ? 0 : entry[tree.parent[chain]];
    for (
      let node = Math.max(own[chain] + 1, tree.first[chain]);
      !entry[chain] && node < tree.first[chain + 1];
      node++
    ) {
      // The mark of a held lock is no callee.
      if (methods[methodAt(profile, node)].owner !== "<lock>") entry[chain] = methodAt(profile, node);
    }
    if (self[chain] === 0) continue;
    sums[payer[chain]] += self[chain];
    const call = payer[chain] * methods.length + entry[chain];
    if (entry[chain]) byCall.set(call, (byCall.get(call) ?? 0) + self[chain]);
  }
  for (const [call, sum] of byCall) {
    const method = Math.floor(call / methods.length);
    if (sum > sums[method] / 2) mostlyIn[method] = call % methods.length;
  }
  return { sums, mostlyIn };
}

/**
 * The weight of the stacks that have a match among the frames that a graph of this shape draws of them.
 * @param {Tree} tree
 * @param {Weights} weights
 * @param {Int32Array} matches In each chain: the outermost if the graph is inverted, else the innermost.
 * @param {{ calls: Int32Array | null, inverted: boolean }} shape With the calls of the focused method, likewise.
 */
export function matchedWeight(tree, { self }, matches, { calls, inverted }) {
  const focused = calls && under(tree, calls);
  const matched = new Uint8Array(self.length);
  let sum = 0;
  for (let chain = 1; chain < self.length; chain++) {
    const [above, match, call] = [tree.parent[chain], matches[chain], calls ? calls[chain] : 0];
    const isDrawn = inverted ? !focused?.[above] && (!call || match <= call) : match >= call;
    const startsAnew = !inverted && call > 0;
    if ((match > 0 && isDrawn) || (!startsAnew && matched[above])) matched[chain] = 1;
    if (matched[chain] && (!focused || focused[chain])) sum += self[chain];
  }
  return sum;
}

/**
 * Gives the test of whether the graph has a match at a node or further out.
 * @param {Tree} tree
 * @param {Weights} weights
 * @param {Int32Array} matches As for `matchedWeight`.
 * @param {boolean} inverted
 * @returns {(node: number, chain: number) => boolean}
 */
export function matchFinder({ parent, first }, { total }, matches, inverted) {
  // In each chain, the node from which on there is one, or up to which.
  const limits = matches.slice();
  for (let chain = 1; chain < limits.length; chain++) if (!(total[chain] > 0)) limits[chain] = 0;
  if (inverted) {
    for (let chain = 1; chain < limits.length; chain++) if (limits[parent[chain]]) limits[chain] = first[chain];
    return (node, chain) => limits[chain] > 0 && node >= limits[chain];
  }
  for (let chain = limits.length - 1; chain > 0; chain--)
    if (limits[chain]) limits[parent[chain]] = first[parent[chain] + 1];
  return (node, chain) => limits[chain] > 0 && node <= limits[chain];
}

/**
 * The weight that passes through a method, by its caller, by its callee and by its own frame (that is, line).
 * @param {Profile} profile
 * @param {Weights} weights
 * @param {number} method
 */
export function neighbours({ tree, methods, frames, innermost }, weights, method) {
  const { parent, end, first, frame } = tree;
  const [callers, callees, lines] = [methods, methods, frames.line].map(
    ({ length }) => new Totals(tree, weights, length),
  );
  for (let chain = 1; chain < end.length; chain = weights.total[chain] > 0 ? chain + 1 : end[chain]) {
    if (weights.total[chain] === 0) continue;
    let above = innermost[parent[chain]];
    for (let node = first[chain]; node < first[chain + 1]; node++) {
      const own = frames.method[frame[node]];
      if (own === method) {
        callers.add(above, chain);
        lines.add(frame[node], chain);
      }
      if (above === method) callees.add(own, chain);
      above = own;
    }
  }
  return { callers: callers.sums, callees: callees.sums, lines: lines.sums };
}
