// A graph of nested boxes, be they frames or objects: its pointer, keys and zoom.

import { byId, fill, hideTooltip, showTooltip } from "./dom.js";
import { ROW_HEIGHT, boxAt, boxBeside, layOut, lineage } from "./flame-layout.js";
import { paintFlame } from "./flame-paint.js";
import { cached, go } from "./state.js";
/** @import { Child } from "./dom.js" */
/** @import { BoxOf, BoxTree } from "./flame-layout.js" */
/** @import { Look } from "./flame-paint.js" */

/**
 * @template B
 * @typedef {object} Graph
 * @property {() => BoxTree<B>} boxes
 * @property {() => B} zoomed
 * @property {(box: B) => B | null} [heirOf] The same box, where the graph was replaced but the view is the same.
 * @property {() => Look<B>} look
 * @property {(box: B) => Child[]} tooltip
 * @property {(box: B) => Child[]} status Of the box where the keyboard is.
 * @property {(box: B) => boolean} isMatch
 * @property {Record<string, (box: B) => unknown>} commands By key, for that box.
 */

/** @template {BoxOf<B>} B @param {B} box */
export function zoomPath(box) {
  return lineage(box)
    .map(({ key }) => key)
    .join(".");
}

/** Gives the function that draws it. @template {BoxOf<B>} B @param {Graph<B>} view */
export function wireGraph(view) {
  const { boxes, zoomed } = view;
  const [scroller, graph] = [byId("scroller"), byId("graph")];
  /** Where the keyboard is. @type {B} */
  let cursor;

  const rows = cached(
    () => [zoomed(), scroller.clientWidth],
    () => layOut(boxes(), zoomed(), scroller.clientWidth),
  );
  const paint = () => paintFlame(view.look(), rows(), zoomed());

  /** Outlines are elements over the canvas, so that moving one repaints nothing. @param {string} id @param {B | null} box */
  function outline(id, box) {
    const placed = box && rows()[box.depth]?.placed.find((candidate) => candidate.box === box);
    byId(id).hidden = !placed;
    if (placed)
      byId(id).style.cssText = `top: ${box.depth * ROW_HEIGHT}px; left: ${placed.x}px; width: ${placed.width}px`;
  }

  /** @param {B} box */
  const zoomTo = (box) => go({ zoom: zoomPath(box) });

  /** @param {B} box */
  function moveCursor(box) {
    cursor = box;
    outline("cursor", box);
    const y = box.depth * ROW_HEIGHT;
    if (y < scroller.scrollTop || y + ROW_HEIGHT > scroller.scrollTop + scroller.clientHeight) {
      scroller.scrollTop = y - scroller.clientHeight / 3;
    }
    fill(byId("status"), ...view.status(box));
  }
  const followZoom = cached(
    () => [zoomed()],
    () => {
      const heir = cursor && view.heirOf?.(cursor);
      if (heir) cursor = heir;
      else moveCursor(zoomed());
    },
  );

  /** @param {MouseEvent} event */
  const boxUnder = (event) => boxAt(rows(), event.offsetX, event.offsetY + scroller.scrollTop) ?? null;
  /** @param {B | null} box */
  function hover(box) {
    if (!box) hideTooltip();
    graph.style.cursor = box ? "pointer" : "";
    outline("hovered", box);
  }
  graph.onmousemove = (event) => {
    const box = boxUnder(event);
    hover(box);
    if (box) showTooltip(event, ...view.tooltip(box));
  };
  graph.onpointerleave = () => hover(null);
  graph.onclick = (event) => {
    const box = boxUnder(event);
    if (box) zoomTo(box);
  };
  scroller.onscroll = () => {
    hover(null);
    paint();
  };

  /** Goes through the matches that are wide enough to be drawn, the widest first. */
  function nextMatch() {
    const placed = rows().flatMap((row) => row.placed.map(({ box }) => box));
    const found = placed.filter(view.isMatch).sort((a, b) => b.value - a.value);
    if (found.length > 0) moveCursor(found[(found.indexOf(cursor) + 1) % found.length]);
    graph.focus({ preventScroll: true });
  }
  byId("search").onkeydown = (event) => {
    if (event.key === "Enter" && !byId("flame").hidden) nextMatch();
  };

  /** @type {Graph<B>["commands"]} */
  const commands = { n: nextMatch, Enter: zoomTo, " ": zoomTo, ...view.commands };
  graph.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const command = commands[event.key] ?? commands[event.key.toLowerCase()];
    if (command) {
      command(cursor);
    } else if (event.key.startsWith("Arrow")) {
      const next = boxBeside(rows(), boxes(), cursor, event.key) ?? cursor;
      // Beside the zoomed box or above it nothing is drawn, so the zoom moves along.
      if (next.depth <= zoomed().depth && !rows()[next.depth]?.placed.some(({ box }) => box === next)) zoomTo(next);
      moveCursor(next);
    } else {
      return;
    }
    event.preventDefault();
  };

  function fit() {
    byId("extent").style.height = `${Math.max((rows().length + 1) * ROW_HEIGHT, scroller.clientHeight)}px`;
    outline("cursor", cursor);
    paint();
  }
  // The status line takes as many rows as its name needs.
  new ResizeObserver(
    () => cursor && scroller.clientHeight > 0 && scroller.clientHeight !== graph.clientHeight && fit(),
  ).observe(scroller);

  return () => {
    hover(null);
    byId("empty").hidden = rows().length > 0;
    byId("extent").style.height = `${(rows().length + 1) * ROW_HEIGHT}px`;
    followZoom();
    fit();
  };
}
