// Uses a page as a person would: by pointer and keys, reading only what it shows.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launch } from "./launch.js";

const ROW_HEIGHT = 19;
/** Tells a hang from a crowded machine, and times nothing. */
const PATIENCE_MS = 120_000;

const browser = await launch();
const context = await browser.newContext({ timezoneId: "Asia/Kolkata" });
context.setDefaultTimeout(PATIENCE_MS);
after(() => browser.close());

class Viewer {
  constructor(page) {
    this.page = page;
    this.moves = 0;
  }

  ready() {
    return this.page.waitForSelector("body:not([aria-busy])");
  }

  /** With each run of white space as one space. */
  async text(selector) {
    return (await this.page.innerText(selector)).replace(/\s+/g, " ").trim();
  }

  /** The cells of each row of a table. */
  rows(selector) {
    return this.page.$$eval(`${selector} tbody tr`, (rows) =>
      rows.map((row) => [...row.cells].map((cell) => cell.textContent.trim())),
    );
  }

  options(selector) {
    return this.page.locator(`${selector} option`).allTextContents();
  }

  /** Follows a link to a view of the page. */
  show(fragment) {
    return this.page.evaluate((fragment) => {
      history.pushState(null, "", `#${fragment}`);
      dispatchEvent(new PopStateEvent("popstate"));
    }, fragment);
  }

  press(name) {
    return this.page.locator(`button:text-is("${name}"), button[aria-label="${name}"]`).click();
  }

  async keys(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /** A point of an element, `across` from 0 at its left to 1 at its right. */
  async point(selector, across, down) {
    const { x, y, width } = await this.page.locator(selector).boundingBox();
    return [x + across * width, y + down];
  }

  /** The tooltip of the box at a place in the graph, or null where there is no box. */
  async boxAt(across, row) {
    const [x, y] = await this.point("#graph", across, (row + 0.5) * ROW_HEIGHT);
    // Firefox drops a move to where the pointer already is.
    await this.page.mouse.move(x, y + (this.moves++ % 2));
    return (await this.page.isVisible("#tooltip")) ? this.text("#tooltip") : null;
  }

  async clickBox(across, row) {
    await this.page.mouse.click(...(await this.point("#graph", across, (row + 0.5) * ROW_HEIGHT)));
  }

  /** All that the page shows, with a checksum for each canvas. */
  snapshot() {
    return this.page.evaluate(() => {
      const checksum = (canvas) =>
        new Int32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer).reduce(
          (sum, pixel) => (Math.imul(sum, 31) + pixel) | 0,
        );
      const canvases = [...document.querySelectorAll("canvas")].filter((it) => it.getClientRects().length > 0);
      const options = [...document.querySelectorAll("option")].map((it) => it.textContent);
      return { text: document.body.innerText, options, canvases: canvases.map(checksum) };
    });
  }

  /** What is painted above the text of a box. */
  async colorAt(across, row) {
    const read = (canvas, [across, y]) => [
      ...canvas.getContext("2d").getImageData(across * canvas.width, y, 1, 1).data,
    ];
    const [red, green, blue, alpha] = await this.page.$eval("#graph", read, [across, row * ROW_HEIGHT + 2]);
    return { red, green, blue, alpha };
  }
}

/** What sticks out of the window or is cut short, among the things that must be read. */
export function unreadable() {
  const wanted = "nav button, #toolbar > *, #status > *, .cards > div, th, td.number, td:first-child, .sheet td";
  const isCut = (it) => it.scrollWidth > it.clientWidth + 1 || it.getBoundingClientRect().right > innerWidth + 1;
  const shown = [...document.querySelectorAll(wanted)].filter((it) => it.getClientRects().length > 0);
  return shown.filter((it) => it.tagName !== "SELECT" && isCut(it)).map((it) => it.textContent);
}

// The tests share a tab, and a page stays loaded, because either costs more than most tests. Its URL has all its state.
const page = await context.newPage();
let [url, troubles] = ["", []];
page.on("console", (message) => message.type() === "error" && troubles.push(message.text()));
page.on("pageerror", (error) => troubles.push(error.stack));
page.on("dialog", (dialog) => troubles.push("a dialog") && dialog.dismiss());
page.on("request", (request) => request.url().split("#")[0] !== url && troubles.push(request.url()));

/** A test on a page in its first view. It must log no error, open no dialog and fetch nothing. */
export function onPage(name, title, body) {
  test(title, async (running) => {
    const previous = url;
    [url, troubles] = [pathToFileURL(`${process.env.PAGES}/${name}.html`).href, []];
    try {
      await page.setViewportSize({ width: 1200, height: 700 });
      const viewer = new Viewer(page);
      await (url === previous ? viewer.show("") : page.goto(url));
      await Promise.race([viewer.ready(), page.waitForEvent("pageerror", { timeout: 0 })]);
      assert.deepEqual(troubles, []);
      await body(viewer, page, running);
    } finally {
      assert.deepEqual(troubles, []);
    }
  });
}

/** Lets a page unpack its head at once, and its stacks only after `resume()`. */
function stallStacks() {
  const resumed = new Promise((resume) => (window.resume = resume));
  const Unstalled = DecompressionStream;
  let streams = 0;
  window.DecompressionStream = function (format) {
    const { readable, writable } = new Unstalled(format);
    if (streams++ === 0) return { readable, writable };
    return { readable: readable.pipeThrough(new TransformStream({ start: () => resumed })), writable };
  };
}

/** A test in a tab of its own, on a page that stays busy until `finish` is called. */
export function onBusyPage(name, title, body) {
  test(title, async () => {
    const [tab, errors] = [await context.newPage(), []];
    tab.on("pageerror", (error) => errors.push(error.stack));
    try {
      await tab.setViewportSize({ width: 1200, height: 700 });
      await tab.addInitScript(stallStacks);
      const [file, fragment = ""] = name.split(/(?=#)/);
      await tab.goto(pathToFileURL(`${process.env.PAGES}/${file}.html`).href + fragment);
      const viewer = new Viewer(tab);
      await body(viewer, tab, () => tab.evaluate(() => window.resume()).then(() => viewer.ready()));
    } finally {
      await tab.close();
      assert.deepEqual(errors, []);
    }
  });
}
