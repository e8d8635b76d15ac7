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
/** The changes that wait, while the page can show no other view than its first. @type {(() => void)[] | null} */
let held = null;

export function isFirstView() {
  return currentUrl() === "#";
}

/** Whether a change has to wait. @param {() => void} change */
function isHeld(change) {
  held?.push(change);
  if (held) document.body.classList.add("waiting");
  return !!held;
}

/** Keeps the view as it is. The function that it gives makes all changes that came meanwhile, and draws once. */
export function holdChanges() {
  held = [];
  return () => {
    const [changes, listener] = [held ?? [], onChange];
    [held, onChange] = [null, () => {}];
    changes.forEach((change) => change());
    document.body.classList.remove("waiting");
    (onChange = listener)();
  };
}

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
    // The URL has the whole view, so no earlier change matters.
    held &&= [];
    if (isHeld(follow)) return;
    clearTimeout(pendingUrl);
    readUrl();
    onChange();
  };
  addEventListener("popstate", follow);
  follow();
}

/** A step that Back undoes. @param {Partial<State>} change */
export function go(change) {
  if (isHeld(() => go(change))) return;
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
  if (isHeld(() => adjust(change))) return;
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
