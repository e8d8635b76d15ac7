// What every page has: the header with its tabs, the theme, and the keys that work everywhere.

import { isDark } from "./colors.js";
import { byId, choice, fill, hideTooltip, keepingFocus } from "./dom.js";
import { counted } from "./format.js";
import { adjust, go, state, watchState } from "./state.js";
import { fitTables } from "./table.js";

/** @typedef {{ id: string, title: string, draw: () => void, matched?: () => string, hasStrip?: boolean }} Tab One that can be searched has the toolbar. */

/** @param {string[]} warnings @param {Tab} tab The one that lists them. */
export function drawWarningsBadge(warnings, tab) {
  fill(byId("warnings"), counted(warnings.length, "warning"));
  Object.assign(byId("warnings"), { hidden: warnings.length === 0, onclick: () => go({ tab: tab.id }) });
}

/** @param {Record<string, () => void>} more By key, in lower case. */
export function bindCommands(more) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("keys"));
  const switchTheme = () => adjust({ theme: isDark() ? "light" : "dark" });
  byId("theme").onclick = switchTheme;
  byId("show-keys").onclick = () => dialog.showModal();
  /** @type {typeof more} */
  const commands = { "/": () => byId("search").focus(), "?": () => dialog.showModal(), t: switchTheme, ...more };
  addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    const command = commands[event.key.toLowerCase()];
    if (!command || isTyping || dialog.open || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    command();
  });
}

/** Draws the chosen tab, now and after each change. @param {Tab[]} tabs @param {(current: Tab) => void} drawAbove */
export function runTabs(tabs, drawAbove) {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  function draw() {
    const current = tabs.find(({ id }) => id === state.tab) ?? tabs[0];
    document.documentElement.dataset.theme = state.theme || (prefersDark.matches ? "dark" : "light");
    hideTooltip();
    /** @param {Tab} tab */
    const open = (tab) => go({ tab: tab === tabs[0] ? "" : tab.id, sort: "", task: "" });
    fill(byId("tabs"), ...tabs.map((tab) => choice(`tab-${tab.id}`, tab.title, tab === current, () => open(tab))));
    for (const tab of tabs) byId(tab.id).hidden = tab !== current;
    byId("toolbar").hidden = !current.matched;
    drawAbove(current);
    current.draw();
    fitTables();
  }
  const redraw = () => keepingFocus(draw);
  addEventListener("resize", redraw);
  prefersDark.onchange = redraw;
  watchState(redraw);
}

export const UNREADABLE = "This page's data cannot be read. The file is damaged, or the browser is from before 2023.";

const PART_TITLES = { profile: "Profile", heap: "Heap dump" };

/** Whether this is the part that the URL asks for. Another takes a reload. @param {keyof PART_TITLES} part */
function choosePart(part) {
  const parts = [...document.querySelectorAll("[data-part]")].map((data) => data.getAttribute("data-part"));
  const chosen = () => parts.find((it) => it === new URLSearchParams(location.hash.slice(1)).get("part")) ?? parts[0];
  if (chosen() !== part) return false;
  addEventListener("popstate", () => chosen() !== part && location.reload());
  const other = part === "heap" ? "profile" : "heap";
  const onclick = () => (location.hash = String(new URLSearchParams({ part: other, theme: state.theme })));
  Object.assign(byId("other-part"), { hidden: !parts.includes(other), textContent: PART_TITLES[other], onclick });
  return true;
}

/**
 * Starts a part of the page with the data that it carries.
 * @template Data
 * @param {keyof PART_TITLES} part
 * @param {(base64: string) => Promise<Data>} read
 * @param {(data: Data) => Promise<string | void> | void} start May say why there is nothing to show, or no more.
 */
export async function loadPage(part, read, start) {
  if (!choosePart(part)) return;
  const notice = byId("notice");
  fill(notice, "Loading…");
  const data = await read(document.querySelector(`[data-part="${part}"]`)?.textContent ?? "").catch(() => null);
  notice.hidden = true;
  const trouble = data ? await start(data) : UNREADABLE;
  Object.assign(notice, { hidden: !trouble, textContent: trouble || "" });
  document.body.removeAttribute("aria-busy");
}
