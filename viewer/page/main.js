// Starts the page: its header, its tabs and the keys that work everywhere.

import { VERDICTS, drawChanges, rowSummary } from "./changes.js";
import { isDark } from "./colors.js";
import { unpack } from "./data.js";
import { byId, choice, fill, hideTooltip, keepingFocus } from "./dom.js";
import { drawFacts } from "./facts.js";
import { drawFindings } from "./findings.js";
import { flameTab } from "./flame.js";
import { counted, duration } from "./format.js";
import { drawJob } from "./job.js";
import { drawMethods } from "./methods.js";
import { select } from "./selection.js";
import { adjust, go, state, toggleShape, watchState } from "./state.js";
import { timeStrip } from "./strip.js";
import { fitTables } from "./table.js";
import { drawToolbar, matchSummary } from "./toolbar.js";
/** @import { Selection } from "./selection.js" */
/** @import { Profile } from "./types.js" */

/** @typedef {{ id: string, title: string, draw: () => void, matched?: () => string, hasStrip?: boolean }} Tab One that can be searched has the toolbar. */

/** The first is the graph, and the last one lists the warnings. @param {Selection} selection @returns {Tab[]} */
function tabsOf(selection) {
  const { profile } = selection;
  const { comparison } = profile;
  const flame = {
    id: "flame",
    title: "Flame graph",
    draw: flameTab(selection),
    matched: () => matchSummary(selection, true),
    hasStrip: true,
  };
  if (comparison)
    return [
      flame,
      {
        id: "changes",
        title: "Changes",
        draw: () => drawChanges(profile, comparison),
        matched: () => rowSummary(comparison),
      },
    ];
  const isJob = profile.tasks.length > 1 || profile.groups.length > 1;
  return [
    flame,
    {
      id: "methods",
      title: "Methods",
      draw: () => drawMethods(selection),
      matched: () => matchSummary(selection, false),
      hasStrip: true,
    },
    ...(isJob ? [{ id: "job", title: "Job", draw: () => drawJob(profile, selection.opening), hasStrip: true }] : []),
    { id: "facts", title: "Details", draw: () => drawFacts(profile) },
  ];
}

/** @param {Profile} profile @param {Tab} warningsTab */
function drawHeader({ title, tasks, durationMs, comparison, warnings, filters }, warningsTab) {
  document.title = `${title}${filters.length > 0 ? " (filtered)" : ""} · hprofrs`;
  fill(byId("filters"), `Filtered: this page holds only what was selected by ${filters.join(" ")}`);
  byId("filters").hidden = filters.length === 0;
  fill(byId("title"), title);
  const facts =
    tasks.length === 1
      ? [tasks[0].facts.jvm, tasks[0].unfinished]
      : [tasks.length > 0 && counted(tasks.length, "task")];
  fill(
    byId("subtitle"),
    [
      comparison?.verdict && VERDICTS[comparison.verdict],
      comparison?.quantity,
      durationMs > 0 && duration(durationMs),
      ...facts,
    ]
      .filter(Boolean)
      .join(" · "),
  );
  fill(byId("warnings"), counted(warnings.length, "warning"));
  Object.assign(byId("warnings"), { hidden: warnings.length === 0, onclick: () => go({ tab: warningsTab.id }) });
}

/** @param {Selection} selection */
function bindKeys({ profile: { measures }, zoomed, hasLines }) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("keys"));
  const switchTheme = () => adjust({ theme: isDark() ? "light" : "dark" });
  byId("theme").onclick = switchTheme;
  byId("show-keys").onclick = () => dialog.showModal();
  /** @type {Record<string, () => void>} */
  const commands = {
    "/": () => byId("search").focus(),
    "?": () => dialog.showModal(),
    escape: () =>
      go(
        !byId("flame").hidden && zoomed().parent
          ? { zoom: "" }
          : state.search
            ? { search: "" }
            : { focus: "", zoom: "" },
      ),
    i: () => toggleShape("inverted"),
    l: () => hasLines() && toggleShape("lines"),
    t: switchTheme,
    ...Object.fromEntries(measures.map(({ id }, at) => [at + 1, () => go({ measure: id })])),
  };
  addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    const command = commands[event.key.toLowerCase()];
    if (!command || isTyping || dialog.open || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    command();
  });
}

/** @param {Profile} profile */
function start(profile) {
  const selection = select(profile);
  const tabs = tabsOf(selection);
  const drawStrip = timeStrip(selection);
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  drawHeader(profile, tabs[tabs.length - 1]);
  drawFindings(profile.findings);
  bindKeys(selection);

  function draw() {
    const current = tabs.find(({ id }) => id === state.tab) ?? tabs[0];
    document.documentElement.dataset.theme = state.theme || (prefersDark.matches ? "dark" : "light");
    selection.ownPackages();
    hideTooltip();
    /** @param {Tab} tab */
    const open = (tab) => go({ tab: tab === tabs[0] ? "" : tab.id, sort: "", task: "" });
    fill(byId("tabs"), ...tabs.map((tab) => choice(`tab-${tab.id}`, tab.title, tab === current, () => open(tab))));
    for (const tab of tabs) byId(tab.id).hidden = tab !== current;
    byId("toolbar").hidden = !current.matched;
    byId("strip").hidden = !current.hasStrip || profile.durationMs === 0;
    if (current.matched) drawToolbar(selection, current === tabs[0], current.matched);
    if (!byId("strip").hidden) drawStrip();
    current.draw();
    fitTables();
  }
  const redraw = () => keepingFocus(draw);
  addEventListener("resize", redraw);
  prefersDark.onchange = redraw;
  watchState(redraw);
}

fill(byId("notice"), "Loading…");
const unpacked = await unpack(byId("data").textContent ?? "").catch(() => null);
if (unpacked?.measures.length) {
  byId("notice").remove();
  start(unpacked);
} else {
  const trouble = "This page's data cannot be read. The file is damaged, or the browser is from before 2023.";
  fill(byId("notice"), unpacked ? "This profile has no stacks to show." : trouble);
}
document.body.removeAttribute("aria-busy");
