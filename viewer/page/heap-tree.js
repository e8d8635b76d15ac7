// The dominator tree as a graph, with a list of what the zoomed box retains.

import { isDark, kindColor, matchColor, methodColor, quietColor } from "./colors.js";
import { byId, definitions, element, fill, muted, swatch } from "./dom.js";
import { lineage } from "./flame-layout.js";
import { counted, integer, percent, splitName } from "./format.js";
import { wireGraph, zoomPath } from "./graph.js";
import { countColumn, found, remark, shareColumn, size, sizeColumn, steps, times } from "./heap-parts.js";
import { cached, go, state } from "./state.js";
import { table } from "./table.js";
/** @import { Look } from "./flame-paint.js" */
/** @import { Branch, HeapData } from "./heap-types.js" */
/** @import { Method } from "./types.js" */

/** @typedef {{ key: number, parent: HeapBox | null, depth: number, value: number, branch: Branch, children: HeapBox[] }} HeapBox */

const WHOLE_HEAP = "Strongly reachable";

/** A box for each branch, in their order. @param {Branch[]} branches */
export function heapBoxes(branches) {
  /** @type {HeapBox[]} */
  const boxes = [];
  branches.forEach((branch, key) => {
    const parent = key > 0 ? boxes[branch.above] : null;
    boxes.push({ key, parent, depth: parent ? parent.depth + 1 : 0, value: branch.bytes, branch, children: [] });
    parent?.children.push(boxes[key]);
  });
  for (const { children } of boxes) children.sort((a, b) => b.value - a.value);
  return boxes;
}

/** @param {HeapBox} box */
export function openBox(box) {
  go({ tab: "flame", zoom: zoomPath(box), search: "", sort: "" });
}

/** Colours and short names are those of a method of the class. @param {Branch} branch @returns {Method} */
function asMethod(branch) {
  const kind = branch.isOwn ? "program" : branch.class.endsWith("[]") ? "class" : "jdk";
  return { owner: branch.class, name: "", file: "", kind };
}

/** @param {HeapBox} box */
function boxName({ parent, branch }) {
  return parent ? times(branch.count, branch.class) : WHOLE_HEAP;
}

/** @param {HeapBox} box @param {number} whole @returns {[string, string | false | undefined][]} */
function retainedFigures({ parent, branch }, whole) {
  return [
    ["Retains", `${percent(branch.bytes, whole)} · ${size(branch.bytes)} · ${counted(branch.objects, "object")}`],
    ["Own", !!parent && size(branch.ownBytes)],
    ["Via", branch.via],
    ["Value", branch.value],
    ["Id", branch.id],
  ];
}

/** A row for each of the boxes. @param {string} id @param {HeapBox[]} rows @param {number} whole */
export function boxTable(id, rows, whole) {
  /** @param {HeapBox} box */
  const name = (box) =>
    element("span", { title: boxName(box) }, boxName(box), box.branch.value && muted(` ${box.branch.value}`));
  return table({
    id,
    columns: [
      { title: "Class", cell: name, order: ({ branch }) => branch.class },
      {
        title: "Via",
        cell: ({ branch }) => element("span", { title: branch.via }, branch.via),
        order: ({ branch }) => branch.via,
      },
      countColumn("Objects", ({ branch }) => branch.objects),
      sizeColumn("Retained", ({ value }) => value),
      shareColumn(({ value }) => value, whole),
    ],
    rows,
    sortedBy: "Retained",
    open: openBox,
  });
}

/** @param {HeapBox} box @param {number} whole */
function drawInside(box, whole) {
  const [owner, ...below] = lineage(box).map(({ branch }) => branch);
  const path = owner ? [...(owner.path ?? [owner.via]), ...below.map(({ via }) => via)] : [];
  const unlisted = box.children.reduce((rest, { value }) => rest - value, box.value - box.branch.ownBytes);
  fill(
    byId("inside"),
    element("h2", {}, boxName(box)),
    definitions([["Held by", steps(path.filter(Boolean))]]),
    box.children.length > 0 && boxTable("retained", box.children, whole),
    unlisted > 0 &&
      remark(`${size(unlisted)} more is in parts too small for this page: hprofrs heap --object has them.`),
  );
}

/** @param {HeapData} heap @param {HeapBox[]} boxes */
export function treeTab({ reachable }, boxes) {
  const tree = { root: boxes[0], children: (/** @type {HeapBox} */ box) => box.children };
  const zoomed = () => boxes[Number(state.zoom.split(".").pop())] ?? boxes[0];
  const matches = cached(
    () => [state.search],
    () => {
      if (!state.search.trim()) return null;
      const all = new Set(found(boxes.slice(1), ({ branch }) => [branch.class, branch.via, branch.value]));
      const leads = new Set(all);
      for (const { parent } of leads) if (parent) leads.add(parent);
      return { all, leads };
    },
  );

  /** @returns {Look<HeapBox>} */
  function look() {
    const [now, matched, quiet] = [matches(), matchColor(), quietColor()];
    return {
      color: (box) => (now?.all.has(box) ? matched : now || !box.parent ? quiet : methodColor(asMethod(box.branch))),
      isColorful: !now,
      words({ parent, branch }) {
        const { short } = splitName(asMethod(branch));
        const label = parent ? times(branch.count, short) : `${WHOLE_HEAP} · ${size(branch.bytes)}`;
        return { label, brief: parent ? short : label, aside: branch.via.replace(/^([a-z]\w*\.)+(?=[A-Z])/, "") };
      },
      leadsToMatch: now && ((box) => now.leads.has(box)),
    };
  }
  const drawGraph = wireGraph({
    boxes: () => tree,
    zoomed,
    look,
    tooltip: (box) => [element("strong", {}, boxName(box)), definitions(retainedFigures(box, reachable.bytes))],
    status: (box) => [
      element("strong", {}, boxName(box)),
      ...retainedFigures(box, reachable.bytes).map(
        ([label, value]) => value && element("span", {}, muted(`${label} `), value),
      ),
    ],
    isMatch: (box) => !!matches()?.all.has(box),
    commands: {},
  });
  const drawLegend = cached(
    () => [isDark()],
    () => {
      const entries = /** @type {const} */ ([
        ["program", "Program and libraries"],
        ["jdk", "JDK"],
        ["class", "JDK's arrays"],
      ]);
      fill(byId("legend"), ...entries.map(([kind, label]) => element("span", {}, swatch(kindColor(kind)), label)));
    },
  );

  return {
    draw() {
      drawLegend();
      drawInside(zoomed(), reachable.bytes);
      drawGraph();
    },
    /** A match beneath another is not counted again. */
    matched() {
      const all = matches()?.all ?? new Set();
      const outermost = [...all].filter((box) => !lineage(box).some((above) => above !== box && all.has(above)));
      const bytes = outermost.reduce((sum, { value }) => sum + value, 0);
      const count = [...all].reduce((sum, { branch }) => sum + branch.count, 0);
      return count > 0 ? `Matched ${integer(count)} · ${percent(bytes, reachable.bytes)} · ${size(bytes)}` : "No match";
    },
  };
}
