// Starts the page of a heap dump, in the frame that a profile's page has.

import { byId, element, fill } from "./dom.js";
import { counted } from "./format.js";
import { drawHeapFindings } from "./heap-findings.js";
import { size } from "./heap-parts.js";
import { classesTab, threadsTab, wasteTab } from "./heap-tables.js";
import { heapBoxes, treeTab } from "./heap-tree.js";
import { inflateJson } from "./inflate.js";
import { matcher } from "./patterns.js";
import { bindCommands, drawWarningsBadge, loadPage, runTabs } from "./shell.js";
import { adjust, go, state } from "./state.js";
/** @import { HeapData } from "./heap-types.js" */

function adaptFrame() {
  /** @param {string} id @param {string} className */
  const section = (id, className) => element("section", { id, className });
  const sheets = ["suspects", "classes", "waste"].map((id) => section(id, "sheet"));
  byId("flame").after(...sheets, section("threads", ""));
  byId("flame").append(element("aside", { id: "inside" }));
  byId("graph").ariaLabel = "Dominator tree. Arrow keys move, Enter zooms, Escape zooms out.";
  fill(byId("toolbar"), byId("matched"), byId("search"));
  document.querySelectorAll("#keys .for-profiles").forEach((key) => key.remove());
}

/** @param {HeapData} heap */
function startHeap(heap) {
  adaptFrame();
  const boxes = heapBoxes(heap.branches);
  const tabs = [
    { id: "suspects", title: "Findings", draw: () => drawHeapFindings(heap, boxes) },
    { id: "flame", title: "Dominators", ...treeTab(heap, boxes) },
    { id: "classes", title: "Classes", ...classesTab(heap) },
    { id: "waste", title: "Waste", ...wasteTab(heap) },
    { id: "threads", title: "Threads", ...threadsTab(heap) },
  ];
  document.title = `${heap.title} · hprofrs`;
  fill(byId("title"), heap.title);
  fill(byId("subtitle"), `Heap dump · ${size(heap.whole.bytes)} · ${counted(heap.whole.objects, "object")}`);
  fill(byId("filters"), "This page holds values from the heap, which may be secret. Without --values it has none.");
  byId("filters").hidden = !heap.hasValues;
  drawWarningsBadge(heap.warnings, tabs[0]);
  bindCommands({ escape: () => go(!byId("flame").hidden && state.zoom ? { zoom: "" } : { search: "" }) });

  const search = /** @type {HTMLInputElement} */ (byId("search"));
  search.oninput = () => adjust({ search: search.value });
  runTabs(tabs, ({ matched }) => {
    if (search.value !== state.search) search.value = state.search;
    fill(byId("matched"), state.search.trim() && (matcher(state.search) ? matched?.() : "Not a valid regex"));
  });
}

await loadPage("heap", inflateJson, startHeap);
