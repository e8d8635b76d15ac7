// Starts the page of a profile or a comparison: its header, its tabs and its keys.

import { VERDICTS, drawChanges, rowSummary } from "./changes.js";
import { outlinedStacks, readStacks } from "./data.js";
import { byId, fill } from "./dom.js";
import { drawFacts } from "./facts.js";
import { drawFindings } from "./findings.js";
import { flameTab } from "./flame.js";
import { counted, duration } from "./format.js";
import { inflateJson } from "./inflate.js";
import { drawJob } from "./job.js";
import { drawMemory } from "./memory.js";
import { drawMethods } from "./methods.js";
import { drawQueries } from "./queries.js";
import { select } from "./selection.js";
import { UNREADABLE, bindCommands, drawWarningsBadge, loadPage, runTabs } from "./shell.js";
import { go, holdChanges, state, toggleShape } from "./state.js";
import { timeStrip } from "./strip.js";
import { drawToolbar, matchSummary } from "./toolbar.js";
/** @import { Selection } from "./selection.js" */
/** @import { Tab } from "./shell.js" */
/** @import { Header, Profile } from "./types.js" */

/** The first is the graph, and the last one lists the warnings. @param {Selection} selection @returns {Tab[]} */
function tabsOf(selection) {
  const { profile } = selection;
  const { comparison, spark } = profile;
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
    ...(spark ? [{ id: "queries", title: "Queries", draw: () => drawQueries(profile, spark) }] : []),
    ...(isJob ? [{ id: "job", title: "Job", draw: () => drawJob(profile, selection.opening()), hasStrip: true }] : []),
    ...(profile.fullestTask ? [{ id: "memory", title: "Memory", draw: () => drawMemory(profile) }] : []),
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
  drawWarningsBadge(warnings, warningsTab);
}

/** @param {Selection} selection */
function bindKeys({ profile: { measures }, zoomed, hasLines }) {
  bindCommands({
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
    ...Object.fromEntries(measures.map(({ id }, at) => [at + 1, () => go({ measure: id })])),
  });
}

/** @param {Profile} profile */
function show(profile) {
  const selection = select(profile);
  const tabs = tabsOf(selection);
  const drawStrip = timeStrip(selection);
  drawHeader(profile, tabs[tabs.length - 1]);
  drawFindings(profile.findings);
  bindKeys(selection);
  if (profile.spark?.queries.length && !location.hash) history.replaceState(null, "", "#tab=queries");
  runTabs(tabs, (current) => {
    selection.ownPackages();
    byId("strip").hidden = !current.hasStrip || profile.durationMs === 0;
    if (current.matched) drawToolbar(selection, current === tabs[0], current.matched);
    if (!byId("strip").hidden) drawStrip();
  });
}

/** A link to another view than the first has no use for the outline. @param {string} base64 */
async function unpack(base64) {
  /** @type {Header} */
  const header = await inflateJson(base64);
  const outline = location.hash ? null : header.outline;
  return { header, profile: { ...header, ...(outline ? outlinedStacks(header, outline) : await readStacks(header)) } };
}

/** @param {{ header: Header, profile: Profile }} data */
async function start({ header, profile }) {
  if (profile.measures.length === 0) return "This profile has no stacks to show.";
  show(profile);
  if (!profile.outline) return;
  const release = holdChanges();
  // The first view reaches the screen before more work begins. A hidden tab gets no frames.
  if (!document.hidden) await new Promise((shown) => requestAnimationFrame(() => setTimeout(shown)));
  const stacks = await readStacks(header).catch(() => null);
  if (!stacks) return UNREADABLE;
  Object.assign(profile, stacks);
  release();
}

await loadPage("profile", unpack, start);
