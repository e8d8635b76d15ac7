// Sums over the call tree. Nodes are in preorder, so each sum is one pass and nothing recurses.

/** @import { Cell, Measure, Profile, Tree } from "./types.js" */

/** @typedef {{ self: Float64Array, total: Float64Array }} Weights A figure for each node. */

/**
 * @param {Tree} tree
 * @param {Measure} measure
 * @param {Cell[]} cells
 * @param {"values" | "counts"} column
 * @param {(node: number) => boolean} [isKept] Chooses stacks by their innermost frame.
 * @returns {Weights}
 */
export function weigh({ parent }, measure, cells, column, isKept) {
  const { nodes, [column]: figures } = measure;
  const self = new Float64Array(parent.length);
  for (const { first, rows } of cells) {
    for (let row = first; row < first + rows; row++) self[nodes[row]] += figures[row];
  }
  for (let node = 0; isKept && node < self.length; node++) if (!isKept(node)) self[node] = 0;
  const total = self.slice();
  for (let node = parent.length - 1; node > 0; node--) total[parent[node]] += total[node];
  return { self, total };
}

/**
 * For each key, the weight of the stacks that have it. A stack counts once, however often it recurses.
 * @param {Tree} tree
 * @param {Weights} weights
 * @param {number} keyCount
 * @param {(node: number) => number} keyOf Negative for a node without a key.
 */
export function totalsByKey({ end }, { total }, keyCount, keyOf) {
  const sums = new Float64Array(keyCount);
  const countedUntil = new Int32Array(keyCount);
  for (let node = 1; node < end.length; node = total[node] > 0 ? node + 1 : end[node]) {
    const key = keyOf(node);
    if (key >= 0 && countedUntil[key] <= node) {
      sums[key] += total[node];
      countedUntil[key] = end[node];
    }
  }
  return sums;
}

/** @param {Profile} profile @param {number} node */
export function methodAt({ tree, frames }, node) {
  return frames.method[tree.frame[node]];
}

/** @param {Profile} profile @param {number} node */
export function isWaiting(profile, node) {
  return profile.methods[methodAt(profile, node)].kind === "waiting";
}

/** @param {Profile} profile @param {Measure} measure */
export function waitingTotal(profile, { nodes, values }) {
  return values.reduce((sum, value, row) => (isWaiting(profile, nodes[row]) ? sum + value : sum), 0);
}

/**
 * The self weight of each method. What ends in an allocated or locked class also counts for the method above it.
 * @param {Profile} profile
 * @param {Weights} weights
 */
export function selfByMethod(profile, { self }) {
  const sums = new Float64Array(profile.methods.length);
  for (let node = 1; node < self.length; node++) {
    if (self[node] === 0) continue;
    const method = methodAt(profile, node);
    sums[method] += self[node];
    if (profile.methods[method].kind === "class") sums[methodAt(profile, profile.tree.parent[node])] += self[node];
  }
  return sums;
}

/**
 * The weight that passes through a method, by its caller, by its callee and by its own frame (that is, line).
 * @param {Profile} profile
 * @param {Weights} weights
 * @param {number} method
 */
export function neighbours(profile, weights, method) {
  const { tree, methods, frames } = profile;
  /** @param {number} node */
  const own = (node) => methodAt(profile, node);
  /** @param {number} node */
  const above = (node) => methodAt(profile, tree.parent[node]);
  return {
    callers: totalsByKey(tree, weights, methods.length, (node) => (own(node) === method ? above(node) : -1)),
    callees: totalsByKey(tree, weights, methods.length, (node) => (above(node) === method ? own(node) : -1)),
    lines: totalsByKey(tree, weights, frames.line.length, (node) => (own(node) === method ? tree.frame[node] : -1)),
  };
}
