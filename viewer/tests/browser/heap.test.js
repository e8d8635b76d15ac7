// The pages of a dump of `Growing`, with 2,000 sessions.

import assert from "node:assert/strict";
import { onPage, unreadable } from "./harness.js";

const heap = (title, body) => onPage("heap", title, body);

heap("it opens on the suspects, with the line that allocated them", async (viewer, page) => {
  const suspects = await page.locator(".suspect > p").allTextContents();
  assert.match(
    suspects[0],
    /^One Growing\$Server retains 7\.\d\d MiB, .* in the java\.util\.HashMap at Growing\$Server\.sessions, as 2,000 × Growing\$Session\. .* allocated at Growing\$Session\.<init>\(Growing\.java:\d+\)\.$/,
  );
  assert.ok(suspects.some((text) => text.startsWith("1,000 instances of Growing$Ticket together retain 1.94 MiB")));
  await page.click("#suspect-0");
  assert.match(await viewer.text("#inside"), /^Growing\$Server Held by Growing\.SERVER /);
});

heap("the tree zooms by pointer, table and keys, and hides a map's buckets", async (viewer, page) => {
  await viewer.press("Dominators");
  assert.match(await viewer.boxAt(0.1, 3), /^2,000 × Growing\$Session .* 7\.69 MiB · 4,000 objects .*HashMap\[\*\]$/);
  await viewer.clickBox(0.1, 2);
  const [sessions] = await viewer.rows("#retained");
  assert.deepEqual(sessions.slice(0, 4), ["2,000 × Growing$Session", "java.util.HashMap[*]", "4,000", "7.69 MiB"]);
  await page.click("#retained-row-0");
  assert.match(await viewer.text("#inside"), /Growing\.SERVER Growing\$Server\.sessions java\.util\.HashMap\[\*\]/);
  await page.focus("#graph");
  await viewer.keys("ArrowDown", "Enter");
  assert.match(await viewer.text("#status"), /^2,000 × byte\[\] /);
  await viewer.keys("Escape");
  assert.match(await viewer.text("#status"), /^Strongly reachable /);
});

heap("a class leads to its place in the tree, and waste to its field", async (viewer, page) => {
  await viewer.press("Classes");
  await page.fill("#search", "Growing$Page$");
  const [row] = await viewer.rows("#class-rows");
  assert.deepEqual(row.slice(0, 4), ["Growing$Page", "1,000", "15.6 KiB", "1.94 MiB"]);
  await page.click("#class-rows-row-0");
  assert.match(await viewer.text("#matched"), /^Matched 1,000 · .* · 1\.94 MiB$/);
  await viewer.show("tab=waste");
  assert.match((await viewer.rows("#waste-rows"))[0][1], /^Growing\$Session\.buffer/);
});

onPage("heap-values", "values are text", async (viewer, page) => {
  assert.match(await viewer.text("#filters"), /holds values/);
  await viewer.press("Dominators");
  await page.fill("#search", "hunter2");
  await viewer.keys("Enter", "Enter");
  assert.match(await viewer.text("#inside"), /"<img src=x onerror=alert\(1\)>hunter2"/);
  await viewer.show("tab=threads&search=serving");
  assert.match(await viewer.text("#thread-stack"), /^serving hunter2 .* Growing\.main\(Growing\.java:\d+\)/);
  assert.equal(await page.locator("img").count(), 0);
});

heap("it can be read at any width", async (viewer, page) => {
  for (const width of [420, 1400]) {
    await page.setViewportSize({ width, height: 700 });
    for (const tab of ["", "flame", "classes", "waste", "threads"]) {
      await viewer.show(`tab=${tab}`);
      assert.deepEqual(await page.evaluate(unreadable), [], `${tab} at ${width} px`);
    }
  }
});

heap("the profile of the same file is a click away", async (viewer, page) => {
  await viewer.press("Profile");
  await page.waitForSelector("#measure-allocated");
  await viewer.press("Heap dump");
  await page.waitForSelector("#suspect-0");
});
