// Paints the rows of the flame graph that are scrolled into view.

import { INK, matchColor, quietColor } from "./colors.js";
import { blankCanvas, byId, themed } from "./dom.js";
import { ROW_HEIGHT } from "./flame-layout.js";
/** @import { BoxOf, Placed, Row, Slivers } from "./flame-layout.js" */

const PADDING = 4;
const FEWEST_LETTERS = 2;
const LEAST_LABELLED_WIDTH = 26;

/**
 * @template B
 * @typedef {object} Look
 * @property {(box: B) => string} color
 * @property {boolean} isColorful The colours are light in both themes.
 * @property {(box: B) => { label: string, brief: string, aside: string }} words `brief` is for a narrow box, and `aside` is added in a wide one.
 * @property {((box: B) => boolean) | null} leadsToMatch
 */

/** @param {CanvasRenderingContext2D} context @param {string} text @param {number} room */
function shortened(context, text, room) {
  let fitted = text;
  for (let length = text.length, width; length > 0 && (width = context.measureText(fitted).width) > room;) {
    length = Math.min(length - 1, Math.floor((length * room) / width));
    fitted = length < FEWEST_LETTERS ? "" : `${text.slice(0, length)}…`;
  }
  return fitted;
}

/**
 * Shows as much as fits.
 * @template B
 * @param {CanvasRenderingContext2D} context
 * @param {Look<B>} look
 * @param {Placed<B>} placed
 * @param {number} y
 */
function paintLabel(context, { words }, { box, x, width }, y) {
  const room = width - 2 * PADDING;
  const { label, brief, aside } = words(box);
  const labelWidth = context.measureText(label).width;
  if (labelWidth > room) {
    context.fillText(shortened(context, brief, room), x + PADDING, y);
    return;
  }
  context.fillText(label, x + PADDING, y);
  if (labelWidth + 3 * PADDING + context.measureText(aside).width <= room) {
    context.globalAlpha = 0.6;
    context.fillText(aside, x + 3 * PADDING + labelWidth, y);
    context.globalAlpha = 1;
  }
}

/** @typedef {Map<string, number[]>} Rectangles By colour, in the order of painting: x, y and width in turn. */

/** @param {Rectangles} rectangles @param {string} color @param {number} x @param {number} y @param {number} width */
function addRectangle(rectangles, color, x, y, width) {
  const known = rectangles.get(color);
  if (known) known.push(x, y, width);
  else rectangles.set(color, [x, y, width]);
}

/**
 * A match among them is marked, however narrow it is, so that the user knows where to zoom.
 * @template {BoxOf<B>} B
 * @param {Rectangles} rectangles
 * @param {Look<B>} look
 * @param {Slivers<B>[]} runs
 * @param {number} y
 */
function addSlivers(rectangles, { leadsToMatch }, runs, y) {
  const [quiet, matched] = [quietColor(), matchColor()];
  for (const { boxes, x, width, scale } of runs) {
    const drawnWidth = crisp(x + width) - crisp(x);
    if (drawnWidth > 0) addRectangle(rectangles, quiet, crisp(x), y, drawnWidth);
    let left = x;
    for (const box of leadsToMatch ? boxes : []) {
      if (leadsToMatch?.(box)) addRectangle(rectangles, matched, Math.floor(left), y, 1);
      left += box.value * scale;
    }
  }
}

/** @param {number} length */
function crisp(length) {
  return Math.round(length * devicePixelRatio) / devicePixelRatio;
}

/** @template {BoxOf<B>} B @param {Look<B>} look @param {Row<B>[]} rows @param {B} zoomed */
export function paintFlame(look, rows, zoomed) {
  const { scrollTop, clientHeight } = byId("scroller");
  const context = blankCanvas(byId("graph"), clientHeight);
  const text = themed("text");
  context.font = `12px ${themed("font")}`;
  /** Most boxes are thin, and changing the colour costs more than filling one. @type {Rectangles} */
  const thinByColor = new Map([[quietColor(), []]]);

  const last = Math.min(rows.length, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT));
  for (let depth = Math.floor(scrollTop / ROW_HEIGHT); depth < last; depth++) {
    const y = crisp(depth * ROW_HEIGHT - scrollTop);
    for (const placed of rows[depth].placed) {
      const x = crisp(placed.x);
      const width = Math.max(crisp(placed.x + placed.width) - x - 1, 1);
      const color = look.color(placed.box);
      if (width < LEAST_LABELLED_WIDTH) {
        addRectangle(thinByColor, color, x, y, width);
        continue;
      }
      context.globalAlpha = depth < zoomed.depth ? 0.4 : 1;
      context.fillStyle = color;
      context.beginPath();
      context.roundRect(x, y, width, ROW_HEIGHT - 1, 2);
      context.fill();
      context.globalAlpha = 1;
      context.fillStyle = look.isColorful && depth >= Math.max(zoomed.depth, 1) ? INK : text;
      paintLabel(context, look, placed, y + ROW_HEIGHT / 2);
    }
    addSlivers(thinByColor, look, rows[depth].slivers, y);
  }
  for (const [color, figures] of thinByColor) {
    context.fillStyle = color;
    for (let at = 0; at < figures.length; at += 3)
      context.fillRect(figures[at], figures[at + 1], figures[at + 2], ROW_HEIGHT - 1);
  }
}
