// What a heap's page opens with: the totals, the leak suspects and the largest owners.

import { byId, cards, definitions, element, fill, muted, warnings } from "./dom.js";
import { integer, percent } from "./format.js";
import { remark, size, steps, times } from "./heap-parts.js";
import { boxTable, openBox } from "./heap-tree.js";
import { go } from "./state.js";
/** @import { HeapBox } from "./heap-tree.js" */
/** @import { HeapData, Suspect } from "./heap-types.js" */

const MOST_OWNERS = 10;

/** Goes down while one object has most of the bytes, to where they spread out. @param {HeapBox} owner */
function accumulation(owner) {
  let core = owner;
  const isMost = (/** @type {HeapBox | undefined} */ box) => !!box && box.value > owner.value / 2;
  while (isMost(core.children[0]) && core.children[0].branch.count === 1) core = core.children[0];
  // The largest of them are boxes of their own.
  const alike = core.children.filter(({ branch }) => branch.class === core.children[0].branch.class);
  const count = alike.reduce((sum, { branch }) => sum + branch.count, 0);
  const isSpread = count > 1 && alike.reduce((sum, { value }) => sum + value, 0) > core.value / 2;
  return { core, members: isSpread && times(count, alike[0].branch.class) };
}

/** @param {Suspect} suspect @param {HeapBox | undefined} box @param {number} whole */
function suspectText({ class: name, count, bytes, sites }, box, whole) {
  const figure = `${size(bytes)}, ${percent(bytes, whole)} of the heap`;
  const sentences = [
    count > 1 ? `${integer(count)} instances of ${name} together retain ${figure}.` : `One ${name} retains ${figure}.`,
  ];
  if (box && count === 1) {
    const { core, members } = accumulation(box);
    const place = `Most of that is in the ${core.branch.class} at ${core.branch.via}`;
    if (core !== box) sentences.push(members ? `${place}, as ${members}.` : `${place}.`);
    else if (members) sentences.push(`Most of that is ${members}.`);
  }
  if (sites[0]?.line) sentences.push(`${percent(sites[0].bytes, bytes)} was allocated at ${sites[0].line}.`);
  return [element("strong", {}, sentences[0]), ...sentences.slice(1).map((sentence) => ` ${sentence}`)];
}

/** @param {HeapData["loaders"][number]} loader */
function loaderCard({ class: name, reason, bytes, path }) {
  const text = element("strong", {}, `A ${name} ${reason}. With its classes it retains ${size(bytes)}.`);
  return element("div", { className: "suspect" }, element("p", {}, text), definitions([["Held by", steps(path)]]));
}

/** @param {HeapData} heap @param {HeapBox[]} boxes @param {Suspect} suspect @param {number} index */
function suspectCard(heap, boxes, suspect, index) {
  const { count, bytes, path } = suspect;
  /** @param {{ bytes: number }} part @param {number} at */
  const matters = (part, at) => at === 0 || part.bytes > bytes / 100;
  const [contents, sites] = [suspect.contents.filter(matters), suspect.sites.filter(matters)];
  const box = boxes[suspect.branch ?? -1];
  const onclick = () => (box ? openBox(box) : go({ tab: "flame", zoom: "", search: `^${suspect.class}$` }));
  /** @param {number} part @param {string} what */
  const share = (part, what) => `${size(part)} (${percent(part, bytes)}) ${what}`;
  const lines = sites.map((site) =>
    element("div", {}, share(site.bytes, site.class), muted(steps(site.frames.map((frame) => `at ${frame}`)))),
  );
  return element(
    "div",
    { className: "suspect" },
    element("p", {}, ...suspectText(suspect, box, heap.reachable.bytes)),
    definitions([
      [count > 1 ? "One is held by" : "Held by", steps(path)],
      ["Made of", steps(contents.map(({ name, objects, bytes }) => share(bytes, times(objects, name))))],
      [heap.sites === "estimated" ? "Allocated (est.)" : "Allocated", lines.length > 0 && element("div", {}, ...lines)],
    ]),
    element("button", { id: `suspect-${index}`, className: "link", onclick }, "Show in the tree"),
  );
}

/** @param {HeapData} heap @param {HeapBox[]} boxes */
export function drawHeapFindings(heap, boxes) {
  const { whole, reachable, suspects } = heap;
  fill(
    byId("suspects"),
    cards([
      ["Strongly reachable", size(reachable.bytes)],
      ["Objects", integer(reachable.objects)],
      ["Garbage or weakly held", size(whole.bytes - reachable.bytes)],
      ["Waste", heap.waste && size(heap.wasteKinds.reduce((sum, { bytes }) => sum + bytes, 0))],
    ]),
    ...warnings(heap.warnings),
    element("h2", {}, "Leak suspects"),
    ...suspects.map((suspect, index) => suspectCard(heap, boxes, suspect, index)),
    suspects.length === 0 &&
      remark("None: no owner retains a tenth of the heap and 1 MiB, nor do the owners of one class."),
    !heap.sites && remark("No object in this dump says where it was allocated. The agent's heap=all records that."),
    heap.loaderCount > 0 && element("h2", {}, "Class loaders that may have leaked"),
    ...heap.loaders.map(loaderCard),
    heap.loaderCount > heap.loaders.length && remark(`There are ${integer(heap.loaderCount)} such loaders in all.`),
    element("h2", {}, "Largest owners"),
    boxTable("owners", boxes[0].children.slice(0, MOST_OWNERS), reachable.bytes),
  );
}
