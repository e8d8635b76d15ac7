// The boxes of a flame graph. A box's children are worked out when first needed, so cost follows what is visible.

import { methodAt } from "./weights.js";
/** @import { Profile } from "./types.js" */
/** @import { Weights } from "./weights.js" */

/**
 * @typedef {object} Box
 * @property {number} key A frame where lines are told apart, else a method.
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} value
 * @property {number[]} nodes The nodes of the call tree that it merges.
 * @property {number[]} origins Whose weight each of those carries: its own, or in an inverted graph where its walk began.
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
    this.#latestByKey = new Array(profile.frames.method.length).fill(null);
    /** @type {Box} */
    this.root = { key: 0, parent: null, depth: 0, value: 0, nodes: [0], origins: [0], children: null };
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
    this.#step(box, (node, origin) => {
      const key = lines ? this.profile.tree.frame[node] : methodAt(this.profile, node);
      const known = this.#latestByKey[key];
      if (known?.parent === box) {
        known.value += figures[origin];
        known.nodes.push(node);
        if (inverted) known.origins.push(origin);
      } else {
        const nodes = [node];
        const origins = inverted ? [origin] : nodes;
        const child = {
          key,
          parent: box,
          depth: box.depth + 1,
          value: figures[origin],
          nodes,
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
   * @param {(node: number, origin: number) => void} visit
   */
  #step(box, visit) {
    const { parent, end } = this.profile.tree;
    const { inverted, focus } = this.shape;
    if (box === this.root && focus) {
      for (let node = 1; node < end.length;) {
        const found = methodAt(this.profile, node) === focus;
        if (found) visit(node, node);
        node = found && inverted ? end[node] : node + 1;
      }
    } else if (!inverted) {
      for (const node of box.nodes) {
        for (let child = node + 1; child < end[node]; child = end[child]) {
          if (methodAt(this.profile, child) !== focus) visit(child, child);
        }
      }
    } else if (box === this.root) {
      for (const node of stackEnds(this.profile)) visit(node, node);
    } else {
      box.nodes.forEach((node, at) => parent[node] > 0 && visit(parent[node], box.origins[at]));
    }
  }

  /** Below a focus, a stack belongs to its innermost call of the method, so recursion is folded away. @param {Weights} weights */
  #figures(weights) {
    const { inverted, focus } = this.shape;
    if (inverted || !focus) return inverted && !focus ? weights.self : weights.total;
    let folded = this.#folded.get(weights);
    if (folded) return folded;
    this.#folded.set(weights, (folded = weights.self.slice()));
    for (let node = folded.length - 1; node > 0; node--) {
      if (methodAt(this.profile, node) !== focus) folded[this.profile.tree.parent[node]] += folded[node];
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
    return box.origins.reduce((sum, node) => sum + figures[node], 0);
  }

  /** The part of a box that ends in its own method, or in a class that it allocates or locks. @param {Box} box @param {Weights} weights */
  self(box, { self }) {
    const { profile } = this;
    const { parent, end } = profile.tree;
    const { inverted, focus } = this.shape;
    if (inverted && !focus) return box.depth === 1 ? box.nodes.reduce((sum, node) => sum + self[node], 0) : 0;
    if (box.depth === 0 || (inverted && box.depth > 1)) return 0;
    let sum = 0;
    for (const node of box.nodes) {
      sum += self[node];
      // The graph of callers starts from a method's outermost calls, and its inner ones lie anywhere below them.
      for (let inner = node + 1; inner < end[node]; inner = inverted ? inner + 1 : end[inner]) {
        const method = methodAt(profile, inner);
        const isClass = profile.methods[method].kind === "class";
        if (inverted ? (isClass ? methodAt(profile, parent[inner]) : method) === focus : isClass) sum += self[inner];
      }
    }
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

/** The nodes at which a stack of any measure ends. @param {Profile} profile */
function stackEnds({ tree, measures }) {
  const isEnd = new Uint8Array(tree.end.length);
  for (const { nodes } of measures) nodes.forEach((node) => (isEnd[node] = 1));
  const ends = [];
  for (let node = 1; node < isEnd.length; node++) if (isEnd[node]) ends.push(node);
  return ends;
}
