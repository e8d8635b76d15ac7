// Unpacks the profile that the page carries. `src/payload.rs` writes it.

import { giveWay, openColumns } from "./columns.js";
import { innermostMethods, shapeTree } from "./tree.js";
/** @import { ReadColumn } from "./columns.js" */
/** @import { Frames, Header, Measure, Outline, Stacks, Tree } from "./types.js" */

const CHAINS_AT_ONCE = 128;

/** @param {Int32Array} steps */
function addUp(steps) {
  for (let at = 1; at < steps.length; at++) steps[at] += steps[at - 1];
  return steps;
}

/** @param {ReadColumn} read @param {number} count @returns {Promise<Frames>} */
async function readFrames(read, count) {
  return { method: addUp(await read(new Int32Array(count))), line: await read(new Float64Array(count)) };
}

/**
 * Turns the ranks of some chains into frames, and gives the next chain.
 *
 * Each frame is looked up by the one before, in tables too large for the cache. Most are in chains on which no other
 * depends. Those take a step each in turn, so that the processor waits for many lookups at once.
 * @param {Tree} tree @param {Int32Array} firstCallee @param {Int32Array} callees @param {number} chain
 * @param {Int32Array} lanes Room for the next node, its caller and the end of each such chain.
 */
function followCalls({ parent, end, first, frame }, firstCallee, callees, chain, lanes) {
  let used = 0;
  for (; chain < end.length && used < lanes.length; chain++) {
    let caller = frame[first[parent[chain] + 1] - 1];
    const past = first[chain + 1];
    if (end[chain] === chain + 1) {
      lanes[used++] = first[chain];
      lanes[used++] = caller;
      lanes[used++] = past;
    } else {
      for (let node = first[chain]; node < past; node++)
        frame[node] = caller = callees[firstCallee[caller] + frame[node]];
    }
  }
  while (used > 0) {
    for (let at = used - 3; at >= 0; at -= 3) {
      const node = lanes[at]++;
      frame[node] = lanes[at + 1] = callees[firstCallee[lanes[at + 1]] + frame[node]];
      if (node + 1 < lanes[at + 2]) continue;
      used -= 3;
      for (let part = 0; part < 3; part++) lanes[at + part] = lanes[used + part];
    }
  }
  return chain;
}

/** @param {ReadColumn} read @param {Header} header */
async function readTree(read, { chainCount, frameCount }) {
  const tree = shapeTree(await read(new Int32Array(chainCount - 1)), await read(new Int32Array(chainCount - 1)));
  const firstCallee = new Int32Array(frameCount + 1);
  addUp(await read(firstCallee.subarray(1)));
  const callees = await read(new Int32Array(firstCallee[frameCount]));
  // The odd steps are the negative ones.
  for (let at = 0; at < callees.length; at++) callees[at] = (callees[at] >>> 1) ^ -(callees[at] & 1);
  addUp(callees);
  await read(tree.frame.subarray(1));
  const lanes = new Int32Array(3 * CHAINS_AT_ONCE);
  for (let chain = 1; chain < chainCount; await giveWay())
    chain = followCalls(tree, firstCallee, callees, chain, lanes);
  return tree;
}

/** @param {ReadColumn} read @param {Header["measures"][number]} head @returns {Promise<Measure>} */
async function readMeasure(read, head) {
  const size = head.cells.reduce((sum, cell) => sum + cell.rows, 0);
  const chains = await read(new Int32Array(size));
  const [values, counts] = [await read(new Float64Array(size)), await read(new Float64Array(size))];
  let past = 0;
  const cells = head.cells.map((cell) => {
    const [first, sign] = [past, cell.freed ? -1 : 1];
    past += cell.rows;
    let total = 0;
    for (let row = first, chain = 0; row < past; row++) {
      chains[row] = chain += chains[row];
      total += values[row] *= sign * head.scale;
      counts[row] *= sign;
    }
    return { ...cell, first, total };
  });
  return { ...head, cells, chains, values, counts };
}

/** All of them. It leaves the browser free to answer meanwhile. @param {Header} header @returns {Promise<Stacks>} */
export async function readStacks(header) {
  const read = await openColumns();
  const frames = await readFrames(read, header.frameCount);
  const tree = await readTree(read, header);
  const innermost = innermostMethods(tree, frames);
  const measures = [];
  for (const head of header.measures) measures.push(await readMeasure(read, head));
  await giveWay();
  return { frames, tree, innermost, measures, outline: null };
}

/** Stacks that give the true figures for the first view, and for no other. @param {Header} header @param {Outline} outline @returns {Stacks} */
export function outlinedStacks(header, outline) {
  const tree = shapeTree(outline.drops, new Int32Array(outline.drops.length).fill(1));
  tree.frame.set(outline.methods);
  const method = new Int32Array(header.methods.length).map((_, at) => at);
  const measures = header.measures.map((head, at) => {
    const { values, counts } = outline.selves[at];
    const chains = [...values.keys()].filter((box) => values[box] || counts[box]);
    // The first view takes all cells, so the first may have all rows.
    const cells = head.cells.map((cell, place) => {
      const sums = Object.entries(at === header.opening ? outline.cellsByKind[place] : {});
      const byKind = Object.fromEntries(sums.map(([kind, sum]) => [kind, sum * head.scale]));
      const total = Object.values(byKind).reduce((all, sum) => all + sum, 0);
      return { ...cell, first: 0, rows: place === 0 ? chains.length : 0, total, byKind };
    });
    return {
      ...head,
      cells,
      chains: new Int32Array(chains),
      values: new Float64Array(chains.map((box) => values[box] * head.scale)),
      counts: new Float64Array(chains.map((box) => counts[box])),
    };
  });
  const frames = { method, line: new Float64Array(method.length) };
  return { frames, tree, innermost: innermostMethods(tree, frames), measures, outline };
}
