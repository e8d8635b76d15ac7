// The tabs of a heap's page that are lists: classes, waste and threads.

import { byId, cards, element, fill, muted } from "./dom.js";
import { capitalized, integer } from "./format.js";
import { countColumn, found, matchedRows, remark, shareColumn, size, sizeColumn, steps } from "./heap-parts.js";
import { go, state } from "./state.js";
import { table } from "./table.js";
/** @import { HeapData, HeapThread, Waste } from "./heap-types.js" */

/** @param {unknown[]} rows @param {number} count @param {string} nouns */
function onlyLargest({ length }, count, nouns) {
  return length < count && remark(`The page has the largest ${integer(length)} of ${integer(count)} ${nouns}.`);
}

/** @param {HeapData} heap */
export function classesTab({ classes, classCount, reachable }) {
  const rows = () => found(classes, ({ name }) => [name]);
  const draw = () =>
    fill(
      byId("classes"),
      remark(
        "Instances and bytes include garbage. What the classes retain overlaps. A row finds its class in the tree.",
      ),
      onlyLargest(classes, classCount, "classes"),
      table({
        id: "class-rows",
        columns: [
          { title: "Class", cell: ({ name }) => name, order: ({ name }) => name },
          countColumn("Instances", ({ objects }) => objects),
          sizeColumn("Bytes", ({ bytes }) => bytes),
          sizeColumn("Retained", ({ retained }) => retained),
          shareColumn(({ retained }) => retained, reachable.bytes),
        ],
        rows: rows(),
        sortedBy: "Retained",
        open: ({ name }) => go({ tab: "flame", zoom: "", sort: "", search: `^${name}$` }),
      }),
    );
  return { draw, matched: () => matchedRows(rows(), "row") };
}

/** @param {HeapData} heap */
export function wasteTab({ waste, wasteKinds, reachable }) {
  const rows = () => found(waste ?? [], (row) => [row.kind, row.class, row.heldBy, row.value, ...row.frames]);
  /** @param {Waste} row */
  const what = (row) =>
    element("span", {}, capitalized(row.kind), muted(` ${row.class}`), row.value && steps([`such as ${row.value}`]));
  /** @param {Waste} row */
  const holder = ({ heldBy, frames }) => element("span", {}, heldBy, muted(steps(frames.map((it) => `at ${it}`))));
  function draw() {
    if (!waste) return fill(byId("waste"), remark("This kind of dump has no values, so waste cannot be told."));
    fill(
      byId("waste"),
      cards(wasteKinds.map((sum) => [capitalized(sum.kind), size(sum.bytes)])),
      table({
        id: "waste-rows",
        columns: [
          { title: "Waste", cell: what, order: ({ kind }) => kind },
          { title: "Held by", cell: holder, order: ({ heldBy }) => heldBy },
          countColumn("Objects", ({ count }) => count),
          sizeColumn("To save", ({ bytes }) => bytes),
          shareColumn(({ bytes }) => bytes, reachable.bytes),
        ],
        rows: rows(),
        sortedBy: "To save",
      }),
    );
  }
  return { draw, matched: () => matchedRows(rows(), "row") };
}

/** @param {HeapThread} thread */
function threadStack({ name, frames }) {
  const lines = frames.map(({ name, locals }) => {
    const held = locals.map((local) => [size(local.bytes), local.class, local.value].filter(Boolean).join(" "));
    return element("div", { className: "frame" }, name, muted(steps(held)));
  });
  return [
    element("h2", {}, name),
    remark(lines.length > 0 ? "Each frame, with what its locals retain" : "No stack"),
    ...lines,
  ];
}

/** @param {HeapData} heap */
export function threadsTab({ threads, threadCount, hasValues, reachable }) {
  const rows = () => found(threads, (it) => [it.name, it.class, ...it.frames.map(({ name }) => name)]);
  function draw() {
    if (threads.length === 0)
      return fill(byId("threads"), element("div", { className: "sheet" }, remark("This dump lists no threads.")));
    const shown = rows();
    const current = shown.find((thread) => String(threads.indexOf(thread)) === state.thread) ?? shown[0];
    const list = table({
      id: "thread-rows",
      columns: [
        {
          title: "Thread",
          cell: (thread) => element("span", {}, thread.name, muted(` ${thread.class}`)),
          order: ({ name }) => name,
        },
        { title: "In", cell: ({ frames }) => frames[0]?.name, order: ({ frames }) => frames[0]?.name ?? "" },
        sizeColumn("Retained", ({ bytes }) => bytes),
        shareColumn(({ bytes }) => bytes, reachable.bytes),
      ],
      rows: shown,
      sortedBy: "Retained",
      open: (thread) => go({ thread: String(threads.indexOf(thread)) }),
      isCurrent: (thread) => thread === current,
    });
    const unnamed = !hasValues && remark("Names of threads are values of the heap's: view --values shows them.");
    const scrolled = byId("thread-list")?.scrollTop ?? 0;
    fill(
      byId("threads"),
      element("div", { id: "thread-list" }, list, unnamed, onlyLargest(threads, threadCount, "threads")),
      element("aside", { id: "thread-stack" }, ...(current ? threadStack(current) : [])),
    );
    byId("thread-list").scrollTop = scrolled;
  }
  return { draw, matched: () => matchedRows(rows(), "thread") };
}
