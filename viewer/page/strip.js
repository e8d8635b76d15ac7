// The strip of time, on which a drag or the two handles select a phase.

import { clockSpan, clockTime, clockTitle, drawClock } from "./clock.js";
import { isDark, kindColor } from "./colors.js";
import { byId, definitions, element, fill, hideTooltip, muted, showTooltip, swatch } from "./dom.js";
import { duration } from "./format.js";
import { adjust, cached, go, state } from "./state.js";
import { AXIS_HEIGHT, paintTracks, tracksOf } from "./tracks.js";
/** @import { Selection } from "./selection.js" */
/** @import { Span } from "./types.js" */

/** A pointer that moves fewer pixels has clicked. */
const LEAST_DRAG = 4;

/** Wires the strip up, and gives the function that draws it. @param {Selection} selection */
export function timeStrip(selection) {
  const { profile } = selection;
  const { durationMs } = profile;
  const [timeline, rangeBox, handles] = [byId("timeline"), byId("range"), [byId("from"), byId("to")]];
  /** @returns {Span} */
  const currentRange = () => selection.range() ?? [0, durationMs];
  const isSelectable = () => selection.isTimed() && state.tab !== "job";

  /** Rows are known by the slice, so a selection starts and ends where slices do. */
  const edges = cached(
    () => [selection.measure()],
    () =>
      [...new Set([0, durationMs, ...selection.measure().cells.flatMap(({ span }) => span ?? [])])].sort(
        (a, b) => a - b,
      ),
  );
  const tracks = cached(
    () => [
      selection.measure(),
      state.tab,
      state.group,
      state.task,
      state.thread,
      state.activity,
      state.labels,
      state.own,
      timeline.clientWidth,
    ],
    () => tracksOf(selection, timeline.clientWidth),
  );

  /** @param {Span} range */
  const asState = ([from, to]) => ({
    from: from > 0 ? String(from / 1000) : "",
    to: to < durationMs ? String(to / 1000) : "",
  });
  /** @param {MouseEvent} event */
  const pixelUnder = (event) =>
    Math.max(0, Math.min(event.clientX - timeline.getBoundingClientRect().left, timeline.clientWidth - 1));
  /** @param {MouseEvent} event */
  const timeUnder = (event) => (pixelUnder(event) / timeline.clientWidth) * durationMs;

  /** The nearest edges, at least one slice apart. @param {number} one @param {number} other @returns {Span} */
  function snapped(one, other) {
    /** @param {number} time */
    const nearest = (time) =>
      edges().reduce((best, edge) => (Math.abs(edge - time) < Math.abs(best - time) ? edge : best));
    const [from, to] = [nearest(Math.min(one, other)), nearest(Math.max(one, other))];
    if (from < to) return [from, to];
    const next = Math.max(
      edges().findIndex((edge) => edge >= (one + other) / 2),
      1,
    );
    return [edges()[next - 1], edges()[next]];
  }

  /** @param {Span} range */
  function showRange(range) {
    const [from, to] = range;
    rangeBox.style.left = `${(100 * from) / durationMs}%`;
    rangeBox.style.width = `${(100 * (to - from)) / durationMs}%`;
    rangeBox.classList.toggle("partial", from > 0 || to < durationMs);
    handles.forEach((handle, side) => {
      const value = { ariaValueNow: String(range[side]), ariaValueText: duration(range[side]) };
      Object.assign(handle, { ariaValueMin: "0", ariaValueMax: String(durationMs) }, value);
    });
  }

  /** @type {{ anchor: number, startX: number } | null} */
  let drag = null;
  timeline.onpointerdown = (event) => {
    if (!isSelectable() || event.button !== 0) return;
    const side = handles.findIndex((handle) => handle === event.target);
    drag = { anchor: side < 0 ? timeUnder(event) : currentRange()[1 - side], startX: event.clientX };
    timeline.setPointerCapture(event.pointerId);
  };
  timeline.onpointermove = (event) => {
    if (drag) {
      const range = snapped(drag.anchor, timeUnder(event));
      showRange(range);
      return showTooltip(event, range.map(duration).join(" to "), element("div", {}, muted(clockSpan(profile, range))));
    }
    const x = Math.floor(pixelUnder(event));
    const readings = tracks().flatMap(({ layers, format }) =>
      layers
        .filter(({ values }) => values[x] > 0)
        .map(
          ({ label, kind, values }) =>
            /** @type {[string, Node]} */ ([label, element("span", {}, swatch(kindColor(kind)), format(values[x]))]),
        ),
    );
    showTooltip(
      event,
      element("strong", {}, duration(timeUnder(event))),
      " ",
      muted(clockTime(profile, timeUnder(event))),
      definitions(readings),
    );
  };
  timeline.onpointerup = (event) => {
    if (!drag) return;
    const clicked = Math.abs(event.clientX - drag.startX) < LEAST_DRAG;
    go(asState(clicked ? [0, durationMs] : snapped(drag.anchor, timeUnder(event))));
    timeline.onpointercancel?.(event);
  };
  timeline.onpointercancel = () => {
    drag = null;
    showRange(currentRange());
  };
  timeline.onpointerleave = hideTooltip;

  handles.forEach((handle, side) => {
    handle.onkeydown = (event) => {
      const range = currentRange();
      const allowed = edges().filter((edge) => (side === 0 ? edge < range[1] : edge > range[0]));
      const now = Math.round(range[side]);
      const moved = {
        ArrowLeft: allowed.findLast((edge) => edge < now),
        ArrowRight: allowed.find((edge) => edge > now),
        Home: allowed.at(0),
        End: allowed.at(-1),
      }[event.key];
      if (moved === undefined) return;
      event.preventDefault();
      adjust(asState(side === 0 ? [moved, range[1]] : [range[0], moved]));
    };
  });

  const repaint = cached(
    () => [tracks(), isDark()],
    () => paintTracks(tracks(), durationMs, timeline.clientWidth),
  );
  return () => {
    const labels = tracks().map(({ title, height, peak, format }) =>
      element("div", { style: `height: ${height}px` }, title, muted(`peak ${format(peak)}`)),
    );
    const hint = muted(isSelectable() ? "Drag to select" : state.task ? "This task" : "Whole run");
    const onclick = () => adjust({ zone: state.zone ? "" : "local" });
    const title = state.zone ? "Show UTC" : "Show this computer's time zone";
    const zone = element("button", { id: "zone", className: "link", title, onclick }, clockTitle(profile));
    fill(byId("tracks"), element("div", { style: `height: ${AXIS_HEIGHT}px` }, hint, zone), ...labels);
    drawClock(profile, timeline.clientWidth);
    timeline.classList.toggle("selectable", isSelectable());
    rangeBox.hidden = !isSelectable();
    showRange(currentRange());
    repaint();
  };
}
