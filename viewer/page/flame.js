// The flame graph's tab: the colours, labels, tooltips and status line of its boxes, and the legend.

import { KINDS, changeColor, isDark, kindColor, matchColor, methodColor, quietColor } from "./colors.js";
import { byId, definitions, element, fill, muted, swatch } from "./dom.js";
import { lineage } from "./flame-layout.js";
import { amount, counted, percent, signed, splitName } from "./format.js";
import { wireGraph } from "./graph.js";
import { openMethod } from "./methods.js";
import { cached, go, isFirstView } from "./state.js";
import { kindsPresent } from "./weights.js";
/** @import { Look } from "./flame-paint.js" */
/** @import { Box } from "./boxes.js" */
/** @import { Selection } from "./selection.js" */
/** @import { Kind } from "./types.js" */

/** A box of a comparison stays grey while its change is within this many standard errors of sampling. */
const NOISE_ERRORS = 3;

/** Those worked out so far: for each choice of own packages, in the light theme and the dark. @type {WeakMap<object, string[][]>} */
const methodColors = new WeakMap();

/** From -1 (gone) to 1 (new). @param {Selection} selection @param {Box} box */
function relativeChange({ profile, boxes, sides }, box) {
  const [before, after] = [boxes().sum(box, sides().before), boxes().sum(box, sides().after)];
  const [beforeStep, afterStep] = profile.comparison?.steps ?? [0, 0];
  const noise = NOISE_ERRORS * Math.sqrt(((before + after) / 2) * (beforeStep + afterStep));
  return Math.abs(after - before) > noise ? (after - before) / Math.max(before, after) : 0;
}

/** @param {Selection} selection @returns {(box: Box) => string} */
function colorScheme(selection) {
  const [boxes, matches] = [selection.boxes(), selection.matches()];
  const [matched, quiet] = [matchColor(), quietColor()];
  const themes = methodColors.get(selection.ownPackages()) ?? [];
  methodColors.set(selection.ownPackages(), themes);
  const known = (themes[Number(isDark())] ??= new Array(selection.profile.methods.length));
  return (box) => {
    const method = boxes.method(box);
    if (matches) return matches[method] ? matched : quiet;
    if (selection.profile.comparison) return changeColor(relativeChange(selection, box));
    return box.parent ? (known[method] ??= methodColor(selection.profile.methods[method])) : quiet;
  };
}

/** @param {Selection} selection @returns {Look<Box>} */
function flameLook(selection) {
  const { profile, boxes, measure, rootName } = selection;
  const leads = selection.leadsToMatch();
  return {
    color: colorScheme(selection),
    isColorful: !selection.matches() && !profile.comparison,
    words(box) {
      const method = profile.methods[boxes().method(box)];
      const line = boxes().line(box) ? `:${boxes().line(box)}` : "";
      const { prefix, short } = box.parent
        ? splitName(method)
        : { prefix: "", short: `${rootName()} · ${amount(box.value, measure().unit)}` };
      return { label: short + line, brief: (method.name || short) + line, aside: prefix.slice(0, -1) };
    },
    leadsToMatch: leads ? (box) => box.nodes.some((node, at) => leads(node, box.chains[at])) : null,
  };
}

/** @param {Selection} selection @param {Box} box @returns {[string, string | false][]} */
function boxFigures({ profile, boxes, measure, weights, counts, sides }, box) {
  const { unit, noun } = measure();
  if (profile.comparison) {
    const [before, after] = [boxes().sum(box, sides().before), boxes().sum(box, sides().after)];
    const relative = before > 0 ? signed(after - before, (size) => percent(size, before)) : "new";
    return [
      ["Before", amount(before, unit)],
      ["After", amount(after, unit)],
      ["Change", `${signed(after - before, (size) => amount(size, unit))} (${relative})`],
    ];
  }
  /** @param {number} value @param {number} count */
  const figure = (value, count) =>
    [percent(value, weights().total[0]), amount(value, unit), count > 0 && unit !== "samples" && counted(count, noun)]
      .filter(Boolean)
      .join(" · ");
  /** Saves a pass over the tree: where samples are counted at all, each is one step of the value. @param {number} value */
  const samples = (value) => (measure().isSamples ? measure().counts[0] && value / measure().scale : null);
  const self = boxes().self(box, weights());
  return [
    // Adding the calls of callees to a method's own would mean nothing.
    ["Total", figure(box.value, samples(box.value) ?? (noun === "call" ? 0 : boxes().sum(box, counts())))],
    ["Self", self > 0 && figure(self, samples(self) ?? boxes().self(box, counts()))],
  ];
}

/** @param {Selection} selection @param {Box} box */
function boxTooltip(selection, box) {
  const method = selection.profile.methods[selection.boxes().method(box)];
  const line = selection.boxes().line(box);
  const { prefix, short } = splitName(method);
  const place = [prefix.slice(0, -1), method.file + (line ? `:${line}` : "")].filter(Boolean).join(" · ");
  const title = box.parent ? short : selection.rootName();
  return [element("strong", {}, title), element("div", {}, muted(place)), definitions(boxFigures(selection, box))];
}

/** @param {Selection} selection */
function legend({ profile, weights }) {
  const present = kindsPresent(profile, weights());
  const kinds = /** @type {Kind[]} */ (Object.keys(KINDS)).filter((kind) => present.includes(kind));
  const entries = profile.comparison
    ? [
        [changeColor(0.7), "Grew"],
        [changeColor(-0.7), "Shrank"],
        [changeColor(0), "Within sampling noise"],
      ]
    : kinds.map((kind) => [kindColor(kind), KINDS[kind].label]);
  return entries.map(([color, label]) => element("span", {}, swatch(color), label));
}

/** Wires the tab up, and gives the function that draws it. @param {Selection} selection */
export function flameTab(selection) {
  const { boxes, names, zoomed, profile } = selection;
  /** @param {Box} box */
  const focusOn = (box) => box.parent && go({ focus: names[boxes().method(box)], zoom: "" });
  /** @param {Box} box */
  const open = (box) => box.parent && openMethod(selection, boxes().method(box));

  /** @param {Box} box */
  function status(box) {
    const line = boxes().line(box);
    const figures = boxFigures(selection, box).filter(([, value]) => value);
    /** @param {string} label @param {(box: Box) => unknown} act */
    const action = (label, act) =>
      box.parent && element("button", { className: "link", onclick: () => act(box) }, label);
    return [
      element("strong", {}, box.parent ? names[boxes().method(box)] + (line ? `:${line}` : "") : selection.rootName()),
      ...figures.map(([label, value]) => element("span", {}, muted(`${label} `), value)),
      action("Focus", focusOn),
      !profile.comparison && action("Callers and callees", open),
    ];
  }
  const outlineRoot = profile.outline && boxes().root;
  const drawGraph = wireGraph({
    boxes,
    zoomed,
    heirOf(box) {
      const path = lineage(box);
      const isOutlined = (path[0]?.parent ?? box) === outlineRoot;
      return isOutlined && isFirstView() ? boxes().find(path.map(({ key }) => key)) : null;
    },
    look: () => flameLook(selection),
    tooltip: (box) => boxTooltip(selection, box),
    status,
    isMatch: (box) => !!selection.matches()?.[boxes().method(box)],
    commands: { f: focusOn, ...(!profile.comparison && { m: open }) },
  });
  const drawLegend = cached(
    () => [selection.weights(), selection.ownPackages(), isDark()],
    () => fill(byId("legend"), ...legend(selection)),
  );
  return () => {
    drawLegend();
    drawGraph();
  };
}
