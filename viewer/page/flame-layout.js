// Where each visible box of the flame graph lies.

/** @template B @typedef {{ key: number, parent: B | null, depth: number, value: number }} BoxOf */
/** @template B @typedef {{ root: B, children: (box: B) => B[] }} BoxTree */

export const ROW_HEIGHT = 19;
/** Narrower boxes are drawn as one faint run, and not looked into. */
const LEAST_WIDTH = 2;

/** @template B @typedef {{ box: B, x: number, width: number }} Placed */
/** @template B @typedef {{ boxes: B[], x: number, width: number, scale: number }} Slivers */
/** @template B @typedef {{ placed: Placed<B>[], slivers: Slivers<B>[] }} Row Both run from left to right. */

/** The boxes from just below the root down to this one. @template {BoxOf<B>} B @param {B} box */
export function lineage(box) {
  const boxes = [];
  for (let step = box; step.parent; step = step.parent) boxes.push(step);
  return boxes.reverse();
}

/** @template {BoxOf<B>} B @param {BoxTree<B>} boxes @param {B} zoomed @param {number} fullWidth @returns {Row<B>[]} */
export function layOut(boxes, zoomed, fullWidth) {
  if (zoomed.value === 0) return [];
  /** @type {Row<B>[]} */
  const rows = [boxes.root, ...lineage(zoomed)].map((box) => ({
    placed: [{ box, x: 0, width: fullWidth }],
    slivers: [],
  }));
  const scale = fullWidth / zoomed.value;
  for (let depth = zoomed.depth; depth < rows.length; depth++) {
    /** @type {Row<B>} */
    const next = { placed: [], slivers: [] };
    for (const parent of rows[depth].placed) {
      let x = parent.x;
      /** @type {Slivers<B>} */
      const rest = { boxes: [], x, width: 0, scale };
      for (const box of boxes.children(parent.box)) {
        const width = box.value * scale;
        if (width >= LEAST_WIDTH) {
          next.placed.push({ box, x, width });
          x += width;
        } else {
          rest.boxes.push(box);
          rest.width += width;
        }
      }
      if (rest.width > 0) next.slivers.push({ ...rest, x });
    }
    if (next.placed.length + next.slivers.length > 0) rows.push(next);
  }
  return rows;
}

/** @template B @param {Row<B>[]} rows @param {number} x @param {number} y */
export function boxAt(rows, x, y) {
  return rows[Math.floor(y / ROW_HEIGHT)]?.placed.find((placed) => x >= placed.x && x < placed.x + placed.width)?.box;
}

/**
 * The box that an arrow key leads to.
 * @template {BoxOf<B>} B @param {Row<B>[]} rows @param {BoxTree<B>} boxes @param {B} box @param {string} key
 */
export function boxBeside(rows, boxes, box, key) {
  if (key === "ArrowUp") return box.parent;
  if (key === "ArrowDown") {
    return rows[box.depth + 1]?.placed.find((placed) => placed.box.parent === box)?.box ?? boxes.children(box)[0];
  }
  const step = key === "ArrowLeft" ? -1 : 1;
  const row = rows[box.depth]?.placed.map((placed) => placed.box) ?? [];
  // A sibling may be too narrow to be placed, and this is the way to reach it.
  const siblings = box.parent ? boxes.children(box.parent) : [];
  const sibling = siblings[siblings.indexOf(box) + step];
  return sibling ?? (row.includes(box) ? row[row.indexOf(box) + step] : null);
}
