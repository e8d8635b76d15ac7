// The charts in the strip of time: the measure, memory and garbage collection.

import { tickStep } from "./clock.js";
import { KINDS, kindColor } from "./colors.js";
import { blankCanvas, byId, themed } from "./dom.js";
import { amount, percent } from "./format.js";
import { state } from "./state.js";
/** @import { Selection } from "./selection.js" */
/** @import { Gauge, Kind, Profile, Span } from "./types.js" */

/** A row of elapsed time, and one for the clock. */
export const AXIS_HEIGHT = 34;

/**
 * @typedef {object} Track
 * @property {string} title
 * @property {number} height
 * @property {number} peak
 * @property {(value: number) => string} format
 * @property {{ label: string, kind: Kind, values: Float64Array, tops: Float64Array }[]} layers From back to front, a value per pixel.
 */

/** Visits the pixels under a span, each with the part of it that is covered. @param {Span} span @param {number} scale @param {(x: number, part: number) => void} visit */
function overPixels([start, end], scale, visit) {
  const [left, right] = [start * scale, end * scale];
  for (let x = Math.floor(left); x < right; x++) visit(x, Math.min(x + 1, right) - Math.max(x, left));
}

/** @param {Float64Array} values */
function highest(values) {
  return values.reduce((most, value) => Math.max(most, value), 0);
}

/** The rate of a measure, or its level, stacked by the kind of the innermost frame. @param {Selection} selection @param {number} width @returns {Track} */
function measureTrack(selection, width) {
  const { profile, inLane } = selection;
  const [measure, isKept] = [selection.measure(), selection.byActivity()];
  const kinds = /** @type {Kind[]} */ (Object.keys(KINDS));
  const layers = kinds.map((kind) => ({
    label: KINDS[kind].label,
    kind,
    values: new Float64Array(width),
    tops: new Float64Array(width),
  }));
  const layerOf = profile.methods.map(({ kind }) => kinds.indexOf(kind));
  const perMillisecond = measure.unit === "ns" ? 1e6 : 1e-3;
  for (const { span, first, rows, byKind } of measure.cells.filter((cell) => inLane(cell))) {
    if (!span) continue;
    const sums = kinds.map((kind) => byKind?.[kind] ?? 0);
    for (let row = first; !byKind && row < first + rows; row++)
      if (isKept?.(measure.chains[row]) ?? true)
        sums[layerOf[profile.innermost[measure.chains[row]]]] += measure.values[row];
    const scale = width / profile.durationMs;
    sums.forEach((sum, at) => {
      const { values } = layers[at];
      const rate = sum / ((span[1] - span[0]) * perMillisecond);
      if (measure.isLevel) values[Math.min(Math.round(span[0] * scale), width - 1)] += sum;
      else if (sum > 0 && span[1] > span[0]) overPixels(span, scale, (x, part) => (values[x] += part * rate));
    });
  }
  for (const { values } of measure.isLevel ? layers : []) for (let x = 1; x < width; x++) values[x] += values[x - 1];
  layers.forEach((layer, at) => layer.tops.set(layer.values.map((value, x) => value + (layers[at - 1]?.tops[x] ?? 0))));
  const noun = measure.unit !== "ns" ? "samples/s" : measure.id === "cpu" ? "cores" : "threads";
  return {
    title: measure.title,
    height: 46,
    peak: highest(layers[layers.length - 1].tops),
    format: (value) =>
      measure.unit === "bytes"
        ? amount(Math.round(value), "bytes") + (measure.isLevel ? "" : "/s")
        : `${value.toFixed(value < 10 ? 2 : 0)} ${noun}`,
    layers: layers.reverse(),
  };
}

/** Memory and CPU are added up over the tasks that run at once, and pauses are averaged. @param {Gauge[][]} gauges Of each task. @param {number} durationMs @param {number} width @returns {Track[]} */
function gaugeTracks(gauges, durationMs, width) {
  const scale = width / durationMs;
  /** @param {(gauge: Gauge) => number} reading */
  function summed(reading) {
    const values = new Float64Array(width);
    for (const gauge of gauges.flat().filter(({ span }) => span[1] > span[0])) {
      overPixels(gauge.span, scale, (x, part) => (values[x] += part * reading(gauge)));
    }
    return values;
  }
  /** A pixel has each task's highest reading, so that a short peak shows at any width. @param {"resident" | "heap"} key */
  function peaks(key) {
    const [values, ofTask] = [new Float64Array(width), new Float64Array(width)];
    for (const own of gauges) {
      for (const { span, [key]: bytes } of own) {
        const left = Math.min(Math.round(span[0] * scale), width - 1);
        for (let x = left; x < Math.max(Math.round(span[1] * scale), left + 1); x++) {
          const rise = Math.max((bytes ?? 0) - ofTask[x], 0);
          values[x] += rise;
          ofTask[x] += rise;
        }
      }
      ofTask.fill(0);
    }
    return values;
  }
  /** @param {string} label @param {Kind} kind @param {Float64Array} values */
  const layer = (label, kind, values) => ({ label, kind, values, tops: values });
  const [resident, heap, running] = [peaks("resident"), peaks("heap"), summed(() => 1)];
  const paused = summed(({ gcUs, span }) => (gcUs ?? 0) / 1000 / (span[1] - span[0])).map(
    (sum, x) => sum / (running[x] || 1),
  );
  const cores = summed(({ cpuUs, span }) => (cpuUs ?? 0) / 1000 / (span[1] - span[0]));
  return [
    {
      title: "Process CPU",
      height: 46,
      peak: highest(cores),
      format: (value) => `${value.toFixed(2)} cores`,
      layers: [layer("CPU", "program", cores)],
    },
    {
      title: "Memory",
      height: 32,
      peak: Math.max(highest(resident), highest(heap)),
      format: (value) => amount(value, "bytes"),
      layers: [layer("Resident", "missing", resident), layer("Heap in use", "class", heap)],
    },
    {
      title: "GC pauses",
      height: 32,
      peak: highest(paused),
      format: (value) => percent(value, 1),
      layers: [layer("GC pauses", "jvm", paused)],
    },
  ];
}

/** The tasks whose gauges are shown. A thread or a Spark stage has none of its own, so it gets those of all. @param {Profile} profile */
function gaugedTasks({ tasks, groups }) {
  if (state.tab === "job") return tasks.filter(({ name }) => !state.task || name === state.task);
  const members = tasks.filter(({ group }) => groups[group ?? -1] === state.group);
  return members.length > 0 ? members : tasks;
}

/** The first track is the measure's, or where that has no time the CPU time of the processes. @param {Selection} selection @param {number} width */
export function tracksOf(selection, width) {
  const { profile } = selection;
  const tracks = gaugeTracks(
    gaugedTasks(profile).map(({ gauges }) => gauges),
    profile.durationMs,
    width,
  );
  if (!selection.isTimed() || state.tab === "job") return tracks.filter(({ peak }) => peak > 0);
  return [measureTrack(selection, width), ...tracks.slice(1).filter(({ peak }) => peak > 0)];
}

/** @param {CanvasRenderingContext2D} context @param {number} seconds @param {number} width @param {number} height */
function paintAxis(context, seconds, width, height) {
  const step = tickStep(seconds, width);
  const [size, symbol] = step >= 3600 ? [3600, "h"] : step >= 60 ? [60, "min"] : [1, "s"];
  context.font = `10px ${themed("font")}`;
  for (let tick = 0; tick * step < seconds; tick++) {
    const x = Math.round((tick * step * width) / seconds);
    context.fillStyle = themed("rule");
    if (tick > 0) context.fillRect(x, 0, 1, AXIS_HEIGHT / 2);
    if (tick > 0) context.fillRect(x, AXIS_HEIGHT, 1, height);
    context.fillStyle = themed("muted");
    context.fillText(`${Number(((tick * step) / size).toFixed(2))} ${symbol}`, x + 5, AXIS_HEIGHT / 4 + 1);
  }
}

/** @param {Track[]} tracks @param {number} durationMs @param {number} width */
export function paintTracks(tracks, durationMs, width) {
  const fullHeight = tracks.reduce((sum, { height }) => sum + height, AXIS_HEIGHT);
  const context = blankCanvas(byId("chart"), fullHeight);
  paintAxis(context, durationMs / 1000, width, fullHeight);
  let bottom = AXIS_HEIGHT;
  for (const { height, peak, layers } of tracks) {
    context.fillStyle = themed("rule");
    context.fillRect(0, bottom, width, 1);
    bottom += height;
    for (const { kind, tops } of layers) {
      context.beginPath();
      context.moveTo(0, bottom);
      for (let x = 0; x < width; x++) {
        const y = bottom - (tops[x] / (peak || 1)) * (height - 5);
        context.lineTo(x, y);
        context.lineTo(x + 1, y);
      }
      context.lineTo(width, bottom);
      context.fillStyle = kindColor(kind);
      context.fill();
    }
  }
}
