// Unpacks the profile that the page carries. `src/payload.rs` writes it.

/** @import { Header, Measure, Profile, Tree } from "./types.js" */

/** Reads LEB128 numbers, which may exceed 32 bits. */
class Numbers {
  /** @param {Uint8Array} bytes @param {number} at */
  constructor(bytes, at) {
    this.bytes = bytes;
    this.at = at;
  }

  next() {
    let byte = this.bytes[this.at++];
    if (byte < 0x80) return byte;
    let value = byte & 0x7f;
    for (let scale = 0x80; byte >= 0x80; scale *= 0x80) {
      byte = this.bytes[this.at++];
      value += (byte & 0x7f) * scale;
    }
    return value;
  }
}

/** @param {string} base64 */
export async function inflate(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** @param {Numbers} numbers @param {Header} header @returns {Tree} */
function readTree(numbers, { nodeCount, frames }) {
  const parent = new Int32Array(nodeCount);
  const frame = new Int32Array(nodeCount);
  const end = new Int32Array(nodeCount);
  const firstCallee = new Int32Array(frames.method.length + 1);
  for (let at = 1; at < firstCallee.length; at++) firstCallee[at] = firstCallee[at - 1] + numbers.next();
  const callees = new Int32Array(firstCallee[frames.method.length]).map(() => numbers.next());

  let [top, node] = [0, 1];
  // A function of its own is optimised after a few calls, which is much sooner than one long loop.
  function readStack() {
    let above = top;
    const first = node;
    for (let pops = numbers.next(); pops > 0; pops--) {
      end[above] = first;
      above = parent[above];
    }
    node += numbers.next();
    for (let added = first, caller = frame[above]; added < node; above = added++) {
      frame[added] = caller = callees[firstCallee[caller] + numbers.next()];
      parent[added] = above;
    }
    top = above;
  }
  while (node < nodeCount) readStack();
  for (; top > 0; top = parent[top]) end[top] = nodeCount;
  end[0] = nodeCount;
  return { parent, frame, end };
}

/** @param {Numbers} numbers @param {Header["measures"][number]} head @returns {Measure} */
function readMeasure(numbers, head) {
  const size = head.cells.reduce((sum, cell) => sum + cell.rows, 0);
  const [nodes, values, counts] = [new Int32Array(size), new Float64Array(size), new Float64Array(size)];
  let row = 0;
  const cells = head.cells.map((cell) => {
    const first = row;
    const sign = cell.freed ? -1 : 1;
    let total = 0;
    for (let node = 0; row < first + cell.rows; row++) {
      nodes[row] = node += numbers.next();
      total += values[row] = sign * numbers.next() * head.scale;
      counts[row] = sign * numbers.next();
    }
    return { ...cell, first, total };
  });
  return { ...head, cells, nodes, values, counts };
}

/** @param {string} base64 @returns {Promise<Profile>} */
export async function unpack(base64) {
  const bytes = await inflate(base64);
  const headerEnd = bytes.indexOf(0);
  /** @type {Header} */
  const header = JSON.parse(new TextDecoder().decode(bytes.subarray(0, headerEnd)));
  const numbers = new Numbers(bytes, headerEnd + 1);
  const tree = readTree(numbers, header);
  return { ...header, tree, measures: header.measures.map((head) => readMeasure(numbers, head)) };
}
