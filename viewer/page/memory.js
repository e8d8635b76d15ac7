// One JVM's resident memory over time, stacked by cause, under its limit.

import { tickStep } from "./clock.js";
import { isDark } from "./colors.js";
import {
  blankCanvas,
  byId,
  cards,
  definitions,
  element,
  fill,
  hideTooltip,
  muted,
  showTooltip,
  swatch,
  themed,
} from "./dom.js";
import { amount, duration, integer, percent, signed } from "./format.js";
import { go, state } from "./state.js";
import { shareBar, table } from "./table.js";
/** @import { Memory, Moment, Profile } from "./types.js" */

const MEMORY_HEIGHT = 300;
const MEMORY_MARGIN = { left: 64, top: 20, bottom: 22 };
/** Chroma and hue of each part in turn, then of child processes and the rest of the cgroup. */
const LAYER_TONES = [
  [0.13, 150],
  [0.11, 300],
  [0.1, 195],
  [0.13, 100],
  [0.14, 350],
  [0.1, 260],
  [0.15, 45],
  [0.07, 70],
  [0.05, 225],
  [0.12, 20],
  [0.005, 260],
  [0.12, 320],
  [0.04, 130],
];

/** @param {number} layer */
function layerColor(layer) {
  const [chroma, hue] = LAYER_TONES[layer];
  return `oklch(${(isDark() ? 0.62 : 0.72) + 0.08 * (layer % 2)} ${chroma} ${hue})`;
}

/** @param {number} value */
function inBytes(value) {
  return amount(value, "bytes");
}

/** @param {number[]} values */
function addedUp(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

/** @param {HTMLCanvasElement} canvas @param {Memory} memory @returns {(x: number) => Moment} The moment nearest to a pixel. */
function paintMemory(canvas, { moments, limit }) {
  const context = blankCanvas(canvas, MEMORY_HEIGHT);
  const { left, top, bottom } = MEMORY_MARGIN;
  const [width, height] = [canvas.clientWidth - left, MEMORY_HEIGHT - top - bottom];
  const highest = moments.reduce((most, { layers, used }) => Math.max(most, addedUp(layers), used), 1);
  // A limit far above would flatten the chart.
  const shownLimit = limit && limit <= 4 * highest ? limit : 0;
  const [most, end] = [Math.max(highest, shownLimit), Math.max(moments[moments.length - 1].ms, 1)];
  const xOf = (/** @type {number} */ ms) => left + (ms / end) * width;
  const yOf = (/** @type {number} */ bytes) => top + height * (1 - bytes / most);
  /** @param {(moment: Moment) => number} reading */
  function trace(reading) {
    context.beginPath();
    if (moments.length === 1) context.lineTo(left, yOf(reading(moments[0])));
    for (const moment of moments) context.lineTo(xOf(moment.ms), yOf(reading(moment)));
  }

  context.font = `11px ${themed("font")}`;
  const step = 2 ** Math.ceil(Math.log2(most / 6));
  for (let bytes = 0; bytes <= most; bytes += step) {
    context.fillStyle = themed("rule");
    context.fillRect(left, Math.round(yOf(bytes)), width, 1);
    Object.assign(context, { fillStyle: themed("muted"), textAlign: "right" });
    context.fillText(inBytes(bytes), left - 6, yOf(bytes));
  }
  context.textAlign = "left";
  const tick = 1000 * tickStep(end / 1000, width);
  for (let ms = 0; xOf(ms) < left + width - 44; ms += tick) {
    context.fillRect(Math.round(xOf(ms)), top + height, 1, 14);
    context.fillText(ms ? duration(ms) : "0", xOf(ms) + 4, top + height + 11);
  }
  for (let layer = moments[0].layers.length - 1; layer >= 0; layer--) {
    trace(({ layers }) => addedUp(layers.slice(0, layer + 1)));
    context.lineTo(xOf(end), yOf(0));
    context.lineTo(moments.length === 1 ? left : xOf(moments[0].ms), yOf(0));
    context.fillStyle = layerColor(layer);
    context.fill();
  }
  if (limit) {
    trace(({ used }) => used);
    Object.assign(context, { strokeStyle: themed("text"), lineWidth: 1.5, fillStyle: themed("grew") });
    context.stroke();
    if (shownLimit) context.fillRect(left, Math.round(yOf(limit)) - 1, width, 2);
    context.fillText(
      `Limit ${inBytes(limit)}${shownLimit ? "" : ", far above"}`,
      left + 4,
      yOf(shownLimit || most) - 10,
    );
  }
  const distance = (/** @type {Moment} */ { ms }, /** @type {number} */ x) => Math.abs(xOf(ms) - x);
  return (x) => moments.reduce((best, moment) => (distance(moment, x) < distance(best, x) ? moment : best));
}

/** @param {Profile} profile */
export function drawMemory({ tasks, memoryLayers, fullestTask }) {
  const measured = tasks.filter(({ memory }) => memory);
  const task = measured.find(({ name }) => name === state.task) ?? measured.find(({ name }) => name === fullestTask);
  const memory = task?.memory;
  if (!memory) return;
  const { moments, limit } = memory;
  const [first, last] = [moments[0], moments[moments.length - 1]];
  const layers = memoryLayers
    .map((title, at) => ({ title, at, peak: moments.reduce((most, { layers }) => Math.max(most, layers[at]), 0) }))
    .filter(({ peak }) => peak > 0)
    .reverse();
  /** @param {{ title: string, at: number }} layer */
  const named = ({ title, at }) => element("span", {}, swatch(layerColor(at)), title);
  const chooser = document.createElement("select");
  Object.assign(chooser, { id: "memory-task", ariaLabel: "Task" });
  for (const { name } of measured) chooser.add(new Option(name, name, false, name === task.name));
  chooser.onchange = () => go({ task: chooser.value });
  const canvas = element("canvas", { id: "memory-chart", role: "img", ariaLabel: "Memory over time, by cause" });
  fill(
    byId("memory"),
    measured.length > 1 && element("p", {}, chooser),
    cards([
      [task.unfinished ? `Resident (${task.unfinished})` : "Resident at the end", inBytes(last.resident)],
      [`Of the limit of ${memory.limitedBy}`, !!limit && `${percent(last.used, limit)} of ${inBytes(limit)}`],
      ["Heap after GC", memory.afterGc !== null && inBytes(memory.afterGc)],
      ["Threads", !!memory.threads && integer(memory.threads)],
      ["Classes", !!memory.classes && integer(memory.classes)],
      ["CPU throttled", !!memory.throttledMs && duration(memory.throttledMs)],
    ]),
    canvas,
    !!limit &&
      element(
        "p",
        {},
        muted("The thin line is what counts against the limit. A cgroup drops mapped files before it kills."),
      ),
    table({
      id: "memory-parts",
      rows: layers,
      columns: [
        { title: "Part", cell: named },
        {
          title: "Last",
          cell: ({ at }) => inBytes(last.layers[at]),
          order: ({ at }) => last.layers[at],
          width: 100,
          isNumber: true,
        },
        {
          title: "Share",
          cell: ({ at }) => shareBar(last.layers[at], addedUp(last.layers)),
          width: 100,
          isNumber: true,
        },
        {
          title: "Change",
          cell: ({ at }) => signed(last.layers[at] - first.layers[at], inBytes),
          order: ({ at }) => last.layers[at] - first.layers[at],
          width: 110,
          isNumber: true,
        },
        {
          title: "Peak",
          cell: ({ peak }) => inBytes(peak),
          order: ({ peak }) => peak,
          width: 100,
          isNumber: true,
          isOptional: true,
        },
      ],
    }),
  );
  const momentAt = paintMemory(canvas, memory);
  canvas.onpointerleave = hideTooltip;
  canvas.onpointermove = (event) => {
    const moment = momentAt(event.offsetX);
    showTooltip(
      event,
      element("strong", {}, `${inBytes(moment.resident)} resident at ${duration(moment.ms)}`),
      definitions([
        ...layers.map(({ title, at }) => /** @type {[string, string]} */ ([title, inBytes(moment.layers[at])])),
        ["against the limit", !!limit && inBytes(moment.used)],
      ]),
    );
  };
}
