// What the user has chosen. It lives in the URL's fragment, so that a link, a reload and Back all keep the view.

const DEFAULTS = {
  /** Of a page with a profile and a heap dump. */
  part: "",
  tab: "",
  measure: "",
  group: "",
  thread: "",
  /** KEY:VALUE between commas, with both parts encoded as in a URL. */
  labels: "",
  /** The Spark query whose plan is drawn. */
  plan: "",
  /** Of wall time: "running" or "waiting". */
  activity: "",
  /** Seconds since the profile began. */
  from: "",
  to: "",
  inverted: "",
  lines: "",
  /** The method at which the graph is rooted. */
  focus: "",
  /** The keys of the boxes down to the zoomed one, between dots. */
  zoom: "",
  search: "",
  /** The method whose callers and callees are shown. */
  method: "",
  /** The table lists classes, or all methods, and not the program's own. */
  classes: "",
  all: "",
  /** The program's packages, between commas. */
  own: "",
  /** The task whose facts and gauges are shown. */
  task: "",
  /** A column, after a minus sign if it is reversed. */
  sort: "",
  theme: "",
  /** Of the clock: "local", or else UTC. */
  zone: "",
};

/** @typedef {typeof DEFAULTS} State */

/** Browsers limit how often the URL may change, which a drag or a held key would exceed. */
const URL_DELAY_MS = 150;

/** @type {State} */
export const state = { ...DEFAULTS };
let onChange = () => {};
let pendingUrl = 0;

function readUrl() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key of /** @type {(keyof State)[]} */ (Object.keys(DEFAULTS))) state[key] = given.get(key) ?? "";
}

function currentUrl() {
  return `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
}

/** Calls the listener now and after each change. @param {() => void} listener */
export function watchState(listener) {
  onChange = listener;
  const follow = () => {
    clearTimeout(pendingUrl);
    readUrl();
    listener();
  };
  addEventListener("popstate", follow);
  follow();
}

/** A step that Back undoes. @param {Partial<State>} change */
export function go(change) {
  clearTimeout(pendingUrl);
  const before = currentUrl();
  Object.assign(state, change);
  if (currentUrl() === before) return history.replaceState(null, "", before);
  if (before !== (location.hash || "#")) history.replaceState(null, "", before);
  history.pushState(null, "", currentUrl());
  onChange();
}

/** One of many small changes, such as a typed letter. @param {Partial<State>} change */
export function adjust(change) {
  Object.assign(state, change);
  clearTimeout(pendingUrl);
  pendingUrl = setTimeout(() => history.replaceState(null, "", currentUrl()), URL_DELAY_MS);
  onChange();
}

/** Zoom is dropped, because its path means nothing in a graph of another shape. @param {"inverted" | "lines"} flag */
export function toggleShape(flag) {
  go({ [flag]: state[flag] ? "" : "1", zoom: "" });
}

/** @template T @param {() => unknown[]} inputs @param {() => T} compute @returns {() => T} */
export function cached(inputs, compute) {
  /** @type {{ inputs: unknown[], result: T } | undefined} */
  let last;
  return () => {
    const now = inputs();
    if (!last || last.inputs.some((input, at) => input !== now[at])) last = { inputs: now, result: compute() };
    return last.result;
  };
}
