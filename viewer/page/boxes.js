// The boxes of a flame graph. A box's children are worked out when first needed, so cost follows what is visible.

import { callerOf, findInChains, lastNode, methodAt } from "./tree.js";
import { methodAboveClass } from "./weights.js";
/** @import { Profile } from "./types.js" */
/** @import { Weights } from "./weights.js" */

/**
 * @typedef {object} Box
 * @property {number} key A frame where lines are told apart, else a method.
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} value
 * @property {number[]} nodes The nodes of the call tree that it merges.
 * @property {number[]} chains The chain of each of those.
 * @property {number[]} origins The chain whose weight each carries: its own, or in an inverted graph where its walk began.
 * @property {Box[] | null} children
 */

/** @typedef {{ inverted: boolean, lines: boolean, focus: number }} Shape `focus` is a method, or 0 for none. */

const SET_ASIDE = ["jvm", "missing"];

export class Boxes {
  /** Finds the children of the box being opened, without a map for each box. @type {(Box | null)[]} */
  #latestByKey;
  /** @type {WeakMap<Weights, Float64Array>} */
  #folded = new WeakMap();

  /** @param {Profile} profile @param {Weights} weights @param {Shape} shape */
  constructor(profile, weights, shape) {
    this.profile = profile;
    this.weights = weights;
    this.shape = shape;
    /** In each chain, the call of the focused method from which the graph starts. */
    this.calls = shape.focus
      ? findInChains(profile, (method) => method === shape.focus, shape.inverted ? "outermost" : "innermost")
      : null;
    this.#latestByKey = new Array(profile.frames.method.length).fill(null);
    /** @type {Box} */
    this.root = { key: 0, parent: null, depth: 0, value: 0, nodes: [0], chains: [0], origins: [0], children: null };
    this.root.value = shape.focus
      ? this.children(this.root).reduce((sum, child) => sum + child.value, 0)
      : weights.total[0];
  }

  /** The widest first, but the program's own stacks before the JVM's work and what is lost. @param {Box} box */
  children(box) {
    if (box.children) return box.children;
    const { inverted, lines } = this.shape;
    const figures = this.#figures(this.weights);
    /** @type {Box[]} */
    const found = [];
    this.#step(box, (node, chain, origin) => {
      const key = lines ? this.profile.tree.frame[node] : methodAt(this.profile, node);
      const known = this.#latestByKey[key];
      if (known?.parent === box) {
        known.value += figures[origin];
        known.nodes.push(node);
        known.chains.push(chain);
        if (inverted) known.origins.push(origin);
      } else {
        const chains = [chain];
        const origins = inverted ? [origin] : chains;
        const child = {
          key,
          parent: box,
          depth: box.depth + 1,
          value: figures[origin],
          nodes: [node],
          chains,
          origins,
          children: null,
        };
        found.push((this.#latestByKey[key] = child));
      }
    });
    if (found.length === 1 && found[0].value > 0) return (box.children = found);
    /** @param {Box} child */
    const aside = (child) => Number(SET_ASIDE.includes(this.profile.methods[this.method(child)].kind));
    const shown = found.filter((child) => child.value > 0);
    return (box.children = shown.sort((a, b) => aside(a) - aside(b) || b.value - a.value || a.key - b.key));
  }

  /**
   * Visits the nodes one row below a box. Those of no weight are kept, because `sum` may use other weights.
   * @param {Box} box
   * @param {(node: number, chain: number, origin: number) => void} visit
   */
  #step(box, visit) {
    const { tree } = this.profile;
    const { parent, end, first, frame } = tree;
    const { calls } = this;
    const { inverted } = this.shape;
    if (box === this.root && calls) {
      for (let chain = 1; chain < end.length; chain = calls[chain] && inverted ? end[chain] : chain + 1) {
        if (calls[chain]) visit(calls[chain], chain, chain);
      }
    } else if (!inverted) {
      for (let at = 0; at < box.nodes.length; at++) {
        const chain = box.chains[at];
        if (box.nodes[at] < lastNode(tree, chain)) {
          visit(box.nodes[at] + 1, chain, chain);
          continue;
        }
        for (let child = chain + 1; child < end[chain]; child = end[child]) {
          // An outline has the root's frame in place of what is too narrow to be drawn.
          if (!calls?.[child] && frame[first[child]] > 0) visit(first[child], child, child);
        }
      }
    } else if (box === this.root) {
      for (const chain of stackEnds(this.profile)) visit(lastNode(tree, chain), chain, chain);
    } else {
      box.nodes.forEach((node, at) => {
        const chain = box.chains[at];
        const caller = callerOf(tree, node, chain);
        if (caller > 0) visit(caller, node > first[chain] ? chain : parent[chain], box.origins[at]);
      });
    }
  }

  /** Below a focus, a stack belongs to its innermost call of the method, so recursion is folded away. @param {Weights} weights */
  #figures(weights) {
    const { calls } = this;
    const { inverted } = this.shape;
    if (inverted || !calls) return inverted && !calls ? weights.self : weights.total;
    let folded = this.#folded.get(weights);
    if (folded) return folded;
    this.#folded.set(weights, (folded = weights.self.slice()));
    for (let chain = folded.length - 1; chain > 0; chain--) {
      if (!calls[chain]) folded[this.profile.tree.parent[chain]] += folded[chain];
    }
    return folded;
  }

  /** The width that a box would have under other weights. @param {Box} box @param {Weights} weights @returns {number} */
  sum(box, weights) {
    if (box === this.root) {
      const parts = this.shape.focus ? this.children(box).map((child) => this.sum(child, weights)) : [weights.total[0]];
      return parts.reduce((sum, part) => sum + part, 0);
    }
    const figures = this.#figures(weights);
    return box.origins.reduce((sum, chain) => sum + figures[chain], 0);
  }

  /** The part of a box that ends in its own method, or in a class that it allocates or locks. @param {Box} box @param {Weights} weights */
  self(box, { self }) {
    const { profile } = this;
    const { end, first } = profile.tree;
    const { inverted, focus } = this.shape;
    if (box.depth === 0 || (inverted && box.depth > 1)) return 0;
    if (inverted && !focus) return box.chains.reduce((sum, chain) => sum + self[chain], 0);
    /** @param {number} node */
    const isClass = (node) => profile.methods[methodAt(profile, node)].kind === "class";
    let sum = 0;
    box.nodes.forEach((node, at) => {
      const chain = box.chains[at];
      if (inverted) {
        // The graph of callers starts from a method's outermost calls, and its inner ones lie anywhere below them.
        for (let inner = chain; inner < end[chain]; inner++) {
          if (profile.innermost[inner] === focus || methodAboveClass(profile, inner) === focus) sum += self[inner];
        }
      } else if (node < lastNode(profile.tree, chain)) {
        if (isClass(node + 1)) sum += self[chain];
      } else {
        sum += self[chain];
        for (let child = chain + 1; child < end[chain]; child = end[child])
          if (isClass(first[child])) sum += self[child];
      }
    });
    return sum;
  }

  /** @param {Box} box */
  method(box) {
    return this.shape.lines ? this.profile.frames.method[box.key] : box.key;
  }

  /** 0 where there is none to show. @param {Box} box */
  line(box) {
    return this.shape.lines ? this.profile.frames.line[box.key] : 0;
  }

  /** Follows keys down from the root, as far as they lead. @param {number[]} path */
  find(path) {
    let box = this.root;
    for (const key of path) {
      const child = this.children(box).find((candidate) => candidate.key === key);
      if (!child) break;
      box = child;
    }
    return box;
  }
}

/** The chains with which a stack of any measure ends. @param {Profile} profile */
function stackEnds({ tree, measures }) {
  const isEnd = new Uint8Array(tree.end.length);
  for (const { chains } of measures) chains.forEach((chain) => (isEnd[chain] = 1));
  const ends = [];
  for (let chain = 1; chain < isEnd.length; chain++) if (isEnd[chain]) ends.push(chain);
  return ends;
}
