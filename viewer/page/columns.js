// Reads the long lists of numbers at the end of the page, a little at a time. `src/column.rs` writes them.

import { inflate } from "./inflate.js";

/** The page works this long before it lets the browser answer the user. */
const TURN_MS = 25;
let turnEnds = 0;

/** Lets other tasks run, if it is their turn. A timer would be slowed down in a hidden tab. */
export async function giveWay() {
  if (performance.now() < turnEnds) return;
  const { port1, port2 } = new MessageChannel();
  await new Promise((resume) => ((port1.onmessage = resume), port2.postMessage(null)));
  port1.close();
  turnEnds = performance.now() + TURN_MS;
}

/** Gives the place after the last number. @param {Uint8Array} bytes @param {Int32Array | Float64Array} column @param {number} filled */
function readLeb128(bytes, column, filled) {
  for (let at = 0; at < bytes.length;) {
    let byte = bytes[at++];
    let value = byte & 0x7f;
    // A number may exceed 32 bits.
    for (let scale = 0x80; byte >= 0x80; scale *= 0x80) {
      byte = bytes[at++];
      value += (byte & 0x7f) * scale;
    }
    column[filled++] = value;
  }
  return filled;
}

/** @typedef {<T extends Int32Array | Float64Array>(column: T) => Promise<T>} ReadColumn Fills an array with the next column. */

/** Waits until the browser has read the whole page. @returns {Promise<ReadColumn>} */
export async function openColumns() {
  if (document.readyState === "loading") await new Promise((read) => addEventListener("DOMContentLoaded", read));
  const pieces = [...document.querySelectorAll("[data-piece]")].reverse();
  return async (column) => {
    for (let filled = 0; filled < column.length;) {
      await giveWay();
      const piece = pieces.pop()?.textContent;
      if (!piece) throw new Error("The page is cut short.");
      filled = readLeb128(await inflate(piece), column, filled);
    }
    return column;
  };
}
