// The call tree. Its nodes and its chains are both in preorder, so a pass over either needs no recursion.

/** @import { Frames, Profile, Tree } from "./types.js" */

/**
 * @param {ArrayLike<number>} drops For each chain but the root, how many chains are left before it is entered.
 * @param {ArrayLike<number>} lengths Of the same chains.
 * @returns {Tree} Its frames are still to be filled in.
 */
export function shapeTree(drops, lengths) {
  const count = drops.length + 1;
  const [parent, end, first] = [new Int32Array(count), new Int32Array(count).fill(count), new Int32Array(count + 1)];
  first[1] = 1;
  for (let chain = 1; chain < count; chain++) {
    let above = chain - 1;
    for (let left = drops[chain - 1]; left > 0; left--) {
      end[above] = chain;
      above = parent[above];
    }
    parent[chain] = above;
    first[chain + 1] = first[chain] + lengths[chain - 1];
  }
  return { parent, end, first, frame: new Int32Array(first[count]) };
}

/** @param {Tree} tree @param {number} chain */
export function lastNode({ first }, chain) {
  return first[chain + 1] - 1;
}

/** @param {Tree} tree @param {number} node @param {number} chain The one that it is in. */
export function callerOf(tree, node, chain) {
  return node > tree.first[chain] ? node - 1 : lastNode(tree, tree.parent[chain]);
}

/** @param {Profile} profile @param {number} node */
export function methodAt({ tree, frames }, node) {
  return frames.method[tree.frame[node]];
}

/** The method with which each chain ends. @param {Tree} tree @param {Frames} frames */
export function innermostMethods({ first, frame }, { method }) {
  const methods = new Int32Array(first.length - 1);
  for (let chain = 0; chain < methods.length; chain++) methods[chain] = method[frame[first[chain + 1] - 1]];
  return methods;
}

/**
 * For each chain, its outermost or innermost node of a wanted method, or 0 if it has none.
 * @param {Profile} profile
 * @param {(method: number) => boolean} isWanted
 * @param {"outermost" | "innermost"} which
 */
export function findInChains({ tree: { first, frame }, frames }, isWanted, which) {
  const wanted = new Uint8Array(frames.method.length).map((_, at) => Number(isWanted(frames.method[at])));
  const found = new Int32Array(first.length - 1);
  const step = which === "outermost" ? 1 : -1;
  for (let chain = 1; chain < found.length; chain++) {
    const past = step > 0 ? first[chain + 1] : first[chain] - 1;
    let node = step > 0 ? first[chain] : first[chain + 1] - 1;
    while (node !== past && !wanted[frame[node]]) node += step;
    if (node !== past) found[chain] = node;
  }
  return found;
}

/** For each chain, whether it or one above it has a node. @param {Tree} tree @param {Int32Array} nodes Of `findInChains`. */
export function under({ parent }, nodes) {
  const chains = new Uint8Array(parent.length);
  for (let chain = 1; chain < chains.length; chain++) chains[chain] = chains[parent[chain]] || Number(nodes[chain] > 0);
  return chains;
}
