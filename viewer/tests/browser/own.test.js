// The page of `profiles::with_libraries`, whose time is mostly in code that the user did not write.

import assert from "node:assert/strict";
import { onPage, unreadable } from "./harness.js";

const shop = (title, body) => onPage("shop", title, body);
const firstCells = async (viewer) => (await viewer.rows("#all-methods")).map((row) => row.slice(0, 3));

shop("Methods opens on the program's own, which pay for the libraries that they call", async (viewer, page) => {
  await viewer.press("Methods");
  const [first, ...rest] = await viewer.rows("#all-methods");
  assert.deepEqual(first, ["Cart.clean com.shop", "3.00 s", "30.0%", "3.00 s", "30.0%", "String.replaceAll java.lang"]);
  assert.deepEqual(
    rest.map((row) => [row[0], row[2]]),
    [
      ["Cart.walk com.shop", "20.0%"],
      ["Json.read org.parser", "10.0%"],
      ["Main.main com.shop", "0.0%"],
      ["Cart.load com.shop", "0.0%"],
    ],
  );
  await page.fill("#own", "com/shop/");
  await viewer.keys("Enter");
  assert.deepEqual((await firstCells(viewer))[2], ["Cart.load com.shop", "1.00 s", "10.0%"]);

  await page.fill("#search", "Pattern");
  await viewer.press("1 result in All methods");
  assert.deepEqual(await firstCells(viewer), [["Pattern.compile java.util.regex", "3.00 s", "30.0%"]]);
  await page.fill("#search", "");
  assert.match((await firstCells(viewer))[0][0], /^<jvm>\.JIT/);
  assert.match(await viewer.text("#method-details"), /^Pattern\.compile/);
});

shop("a focus has the method's whole self time, and shares follow what is selected", async (viewer, page) => {
  await viewer.show("focus=com.shop.Cart.walk");
  assert.match(await viewer.boxAt(0.5, 1), /Total 20\.0% .* Self 15\.0%/);
  assert.match(await viewer.boxAt(0.2, 2), /^List\.map .* Total 5\.0%/);
  assert.deepEqual(await viewer.options("#thread"), ["All threads", "75.0% main", "25.0% pool", "0.0% JIT"]);
  for (const [search, summary] of [
    ["List.map", "Matched 25.0% of the focus · 500 ms"],
    ["Main.main", "No match in this view"],
  ]) {
    await page.fill("#search", search);
    assert.equal(await viewer.text("#matched"), summary);
  }
  await viewer.press("Inverted");
  assert.match(await viewer.boxAt(0.5, 1), /Total 20\.0% .* Self 15\.0%/);
  assert.equal(await viewer.text("#matched"), "Matched 100.0% of the focus · 2.00 s");

  await viewer.show("from=1");
  assert.deepEqual(await viewer.options("#thread"), ["All threads", "75.0% main", "25.0% pool", "0.0% JIT"]);
  assert.match(await viewer.text("#chips"), /Filtered to 20\.0% of CPU/);
  await viewer.show("measure=wall&activity=waiting");
  assert.deepEqual(await viewer.options("#thread"), ["All threads", "100.0% pool", "0.0% main"]);
});

shop("a search takes the selectors' patterns, and names as other tools spell them", async (viewer, page) => {
  for (const search of [
    " java/util/regex ",
    "/java/util/regex/",
    "^java.*.compile$",
    "Pattern::compile",
    "pattern. compile",
    "at java.base/java.util.regex.Pattern.compile(Pattern.java:1)",
  ]) {
    await page.fill("#search", search);
    assert.equal(await viewer.text("#matched"), "Matched 30.0% · 3.00 s", search);
  }
  for (const [search, summary] of [
    ["^util", "No match"],
    ["Pattern$", "No match"],
    ["  ", ""],
  ]) {
    await page.fill("#search", search);
    assert.equal(await viewer.text("#matched"), summary, search);
  }
});

shop("nothing of one measure stays on show in another that lacks it", async (viewer, page) => {
  await viewer.show("focus=com.shop.Cart.clean&method=com.shop.Cart.clean&lines=1");
  await viewer.clickBox(0.5, 2);
  assert.equal(await viewer.text("#chips"), "Focus: Cart.clean Zoom: String.replaceAll");
  await viewer.press("Wall");
  assert.equal(await viewer.text("#chips"), "");
  await viewer.press("Methods");
  assert.match(await viewer.text("#method-details"), /^Cart\.load /);

  // Wall has one slice, so it cannot show a part of it.
  await viewer.show("from=1&measure=wall");
  assert.match(await viewer.text("#chips"), /^0 ms to 2\.00 s/);
  assert.equal(await page.isVisible("#empty"), false);
});

shop("no lines are ranked where stacks were taken at safepoints", async (viewer, page) => {
  await viewer.show("measure=wall&lines=1");
  assert.equal(await page.isVisible("#lines"), false);
  assert.doesNotMatch(await viewer.boxAt(0.1, 2), /java:\d/);
  await viewer.press("Methods");
  assert.match(await viewer.text("#method-details"), /taken at safepoints/);
  assert.deepEqual(await viewer.rows("#lines-of-method"), []);
  await viewer.press("CPU");
  assert.equal((await viewer.rows("#lines-of-method"))[0][0], "App.java:7");
});

shop("the keyboard keeps its place when the view changes", async (viewer, page) => {
  const holder = () => page.evaluate(() => document.activeElement.id + " " + document.activeElement.textContent);
  await page.focus("#graph");
  await viewer.keys("ArrowDown", "ArrowDown", "ArrowDown", "m");
  assert.match(await holder(), /^all-methods-row-\d+ String\.replaceAll/);
  await page.getByRole("button", { name: "Graph of callers" }).focus();
  await viewer.keys("Enter");
  assert.match(await holder(), /^graph/);
  await page.focus(".chip");
  await viewer.keys("Enter");
  assert.match(await holder(), /^graph/);
});

shop("a filtered page says so, and its axis has the time of day", async (viewer, page) => {
  assert.match(await page.title(), /\(filtered\)/);
  assert.match(await viewer.text("#filters"), /^Filtered.* --task shop$/);
  assert.equal(await viewer.text("#zone"), "2026-03-01 UTC");
  const tick = await page.locator("#clock span", { hasText: "12:00:01.0" }).boundingBox();
  const middle = await viewer.point("#timeline", 0.5, 40);
  assert.ok(Math.abs(tick.x - middle[0]) <= 1, `${tick.x} ${middle}`);
  await page.mouse.move(...middle);
  assert.match(await viewer.text("#tooltip"), /2026-03-01 12:00:0(1\.00|0\.99)\d UTC/);
  await page.click("#zone");
  assert.equal(await viewer.text("#zone"), "2026-03-01 +05:30");
  assert.match(await viewer.text("#clock"), /17:30:01\.0/);
});

onPage("idle", "it opens on a measure that has something to show", async (viewer) => {
  assert.equal(await viewer.text("#measures [aria-pressed=true]"), "Wall");
});

for (const [name, views] of Object.entries({
  shop: ["focus=com.shop.Cart.clean", "tab=methods", "tab=methods&all=1"],
  job: ["tab=job&task=attempt_1_0001_m_000003_0", "tab=memory"],
  diff: ["tab=changes"],
})) {
  onPage(name, `the page of ${name} can be read at any width`, async (viewer, page) => {
    for (const width of [420, 820, 960, 1400]) {
      await page.setViewportSize({ width, height: 700 });
      for (const view of views) {
        await viewer.show(view);
        if (view.startsWith("focus")) await viewer.clickBox(0.5, 3);
        assert.deepEqual(await page.evaluate(unreadable), [], `${view} at ${width} px`);
      }
    }
  });
}
