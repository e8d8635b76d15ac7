// For the benchmark: prints how long the page at a path takes to draw and to answer, up to the frame that shows it.

import { pathToFileURL } from "node:url";
import { launch } from "./launch.js";

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
page.setDefaultTimeout(300_000);
await page.addInitScript(() => {
  window.nextFrame = () =>
    new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
  const frameOnce = (selector) =>
    new Promise((done) => {
      const observer = new MutationObserver(() => {
        if (!document.querySelector(selector)) return;
        observer.disconnect();
        done(window.nextFrame());
      });
      observer.observe(document, { subtree: true, attributeFilter: ["hidden", "aria-busy"] });
    });
  // A large profile is drawn from its outline first. It zooms, searches and so on only once it is no longer busy.
  window.drawn = frameOnce("#flame:not([hidden])");
  window.ready = frameOnce("body:not([aria-busy])");
  window.longTasks = [];
  new PerformanceObserver((list) => window.longTasks.push(...list.getEntries())).observe({ type: "longtask" });
  for (const type of ["click", "input"]) {
    const time = ({ timeStamp }) => (window.answered = window.nextFrame().then((shown) => shown - timeStamp));
    addEventListener(type, time, { capture: true });
  }
});
await page.goto(pathToFileURL(process.argv[2]).href);
console.log(`draw_ms=${await page.evaluate(() => window.drawn)}`);
console.log(`ready_ms=${await page.evaluate(() => window.ready)}`);
async function longestFreeze() {
  await window.nextFrame();
  const drawn = await window.drawn;
  const later = window.longTasks.filter(({ startTime }) => startTime >= drawn);
  // The browser tells of no shorter task.
  return Math.max(50, ...later.map(({ duration }) => duration));
}
console.log(`freeze_ms=${await page.evaluate(longestFreeze)}`);

async function answerTime(action) {
  await action();
  return page.evaluate(() => window.answered);
}

// Each click is on the widest box of its row, which is the most work.
const zooms = [];
for (const row of [2, 4, 7, 10, 0])
  zooms.push(await answerTime(() => page.click("#graph", { position: { x: 2, y: 19 * row + 9 } })));
console.log(`zoom_ms=${Math.max(...zooms)}`);
console.log(`search_ms=${await answerTime(() => page.fill("#search", "method1"))}`);
console.log(`invert_ms=${await answerTime(() => page.click("#inverted"))}`);
console.log(`table_ms=${await answerTime(() => page.click("#tab-methods"))}`);
const heap = await (await page.context().newCDPSession(page)).send("Runtime.getHeapUsage");
console.log(`memory_mb=${(heap.usedSize + heap.backingStorageSize) / 1e6}`);
await browser.close();
