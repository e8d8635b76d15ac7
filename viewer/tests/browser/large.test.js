// The pages of `large.rs`.

import assert from "node:assert/strict";
import { onBusyPage, onPage } from "./harness.js";

/** All that shows, and what the pointer finds in the graph and the strip. */
async function explore(viewer, page, across) {
  await viewer.boxAt(0.5, 9);
  const found = [await viewer.snapshot()];
  for (const row of [0, 1, 2, 3]) for (const place of across) found.push(await viewer.boxAt(place, row));
  for (const place of (await page.isVisible("#strip")) ? [0.25, 0.75] : []) {
    await page.mouse.move(...(await viewer.point("#timeline", place, 40)));
    found.push(await viewer.text("#tooltip"));
  }
  return found;
}

for (const [name, across, expected] of [
  ["large", [0.3, 0.75, 0.85, 0.95], /App\.lines .*Total 10\.0% · 10\.0 s · 1,000 samples/],
  ["large-live", [0.3, 0.95], /Cache\.put .*Self 85\.7% · 586 KiB · 600 objects/],
  ["large-diff", [0.3, 0.85], /App\.main .*Before/],
]) {
  onBusyPage(
    name,
    `the first view of ${name} is the same before its stacks are there`,
    async (viewer, page, finish) => {
      await page.waitForSelector("#graph");
      const early = await explore(viewer, page, across);
      assert.match(early.slice(1).join("\n"), expected);
      assert.equal(await page.getAttribute("body", "aria-busy"), "true");
      await finish();
      assert.deepEqual(early, await explore(viewer, page, across));
    },
  );
}

onBusyPage("large", "a narrow box has true figures, and the keyboard keeps its place", async (viewer, page, finish) => {
  await page.focus("#graph:visible");
  await viewer.keys("ArrowDown", "ArrowDown", "ArrowRight");
  if ((await viewer.text("#status")).startsWith("a.App.lines")) await viewer.keys("ArrowRight");
  await viewer.keys("ArrowDown", "ArrowDown");
  assert.match(await viewer.text("#status"), /^a\.Thin\.m0 Total <0\.1% · 30\.0 ms · 3 samples Self .* 2 samples/);
  await finish();
  await viewer.keys("ArrowDown");
  assert.match(await viewer.text("#status"), /^a\.Deep\.down Total <0\.1% · 10\.0 ms · 1 sample/);
});

onBusyPage("large", "what the user does meanwhile waits, and is then done", async (viewer, page, finish) => {
  await page.waitForSelector("#graph");
  await viewer.clickBox(0.3, 2);
  await page.fill("#search", "needle");
  await page.selectOption("#thread", "main");
  assert.equal(await viewer.text("#matched"), "");
  assert.match(await viewer.boxAt(0.95, 1), /^<jvm>\.GC .* Total 10\.0%/);
  assert.equal(await page.$eval("body", (body) => getComputedStyle(body, "::after").content), '"Loading…"');
  await finish();
  assert.equal(await page.$eval("main", (main) => getComputedStyle(main).opacity), "1");
  assert.match(await viewer.text("#status"), /^a\.App\.work Total 100\.0% · 70\.0 s/);
  assert.equal(await viewer.text("#matched"), "No match in this view");
  await page.evaluate(() => new Promise((done) => (addEventListener("popstate", () => done()), history.back())));
  assert.equal(await viewer.text("#matched"), "Matched 2.5% · 2.50 s");
});

onBusyPage("large#inverted=1&search=needle", "a link to another view waits for it", async (viewer, page, finish) => {
  await page.waitForSelector("#notice:text-is('Loading…')");
  assert.equal(await page.isVisible("#graph"), false);
  await finish();
  assert.equal(await viewer.text("#matched"), "Matched 2.5% · 2.50 s");
  assert.match(await viewer.boxAt(0.1, 1), /^App\.hash .* Total 60\.0%/);
});

onPage("large-cut", "a page that was cut short says so, and stays at its first view", async (viewer) => {
  assert.match(await viewer.text("#notice"), /The file is damaged/);
  await viewer.press("Inverted");
  assert.match(await viewer.boxAt(0.1, 1), /^App\.main .* Total 90\.0%/);
});

const VIEWS = [
  ...["", "&focus=a.A.b"].flatMap((focus) =>
    ["", "&inverted=1"].flatMap((inverted) =>
      ["measure=cpu&search=B.c", "measure=allocated&lines=1"].map((view) => view + focus + inverted),
    ),
  ),
  "tab=methods&measure=cpu&search=A.b",
  "tab=methods&measure=allocated&all=1&method=a.B.c",
];

async function tour(viewer, page) {
  const found = {};
  for (const view of VIEWS) {
    await viewer.show(view);
    found[view] = [await viewer.snapshot()];
    if (view.startsWith("tab")) continue;
    await page.focus("#graph");
    for (const key of ["ArrowDown", "ArrowDown", "ArrowRight", "ArrowDown", "ArrowDown"]) {
      await viewer.keys(key);
      found[view].push(await viewer.text("#status"));
    }
  }
  return found;
}

let unchained;
onPage("unchained", "each view of a tree of single frames differs from the others", async (viewer, page) => {
  unchained = await tour(viewer, page);
  assert.equal(new Set(Object.values(unchained).map((it) => JSON.stringify(it))).size, VIEWS.length);
});

onPage("chained", "long chains give the same figures and pictures", async (viewer, page) => {
  assert.deepEqual(await tour(viewer, page), unchained);
});
