// The pages of a job, of a comparison, and of odd profiles.

import assert from "node:assert/strict";
import { onPage } from "./harness.js";

const SLOW_MAP = "attempt_1_0001_m_000003_0";

onPage("job", "a job shows its stages, its tasks and why one straggled", async (viewer, page) => {
  await viewer.press("Job");
  assert.match(await viewer.text("#job .cards"), /^Tasks 6 Elapsed 12\.0 s CPU 20\.0 s Stragglers 1 Killed 1$/);
  const [map, reduce] = await viewer.rows("#groups");
  assert.deepEqual(map.slice(0, 3), ["map", "80.0%", "16.0 s"]);
  assert.match(reduce[3], /^Reduce\.sum\s100\.0%/);
  assert.equal(
    await viewer.text("#stragglers"),
    `${SLOW_MAP} elapsed time 8.00 s against 2.00 s for its peers a.Map.retry 6.00 s against 0 ms`,
  );
  const [slowest, killed] = await viewer.rows("#all-tasks");
  assert.deepEqual(slowest, [SLOW_MAP, "map", "8.00 s", "8.00 s", "107 MiB", "40.0 MiB", "5.0%", "straggler", ""]);
  assert.equal(killed[7], "killed");

  assert.match(await viewer.text("#tracks"), /Memory peak 505 MiB/);
  await page.click("#all-tasks-row-1");
  assert.match(await viewer.text("#tracks"), /Memory peak 111 MiB/);
  assert.match(await viewer.text("#task-details"), /Host node7/);

  await page.click("#groups-row-1");
  assert.match(await viewer.boxAt(0.99, 2), /^Reduce\.sum .* Total 100\.0% · 4\.00 s/);
  await page.selectOption("#group", "map");
  assert.match(await viewer.boxAt(0.99, 2), /^Map\.retry .* Total 37\.5%/);
});

onPage("job", "memory is stacked by cause under the limit, for the fullest task or another", async (viewer, page) => {
  await viewer.press("Memory");
  assert.equal(await page.inputValue("#memory-task"), "attempt_1_0001_m_000003_0");
  assert.match(await viewer.text("#memory .cards"), /107 MiB .*YARN container 75.0% of 160 MiB/);
  assert.deepEqual(await viewer.rows("#memory"), [
    ["child processes", "13.0 MiB", "10.8%", "0 B", "13.0 MiB"],
    ["malloc in use", "7.00 MiB", "5.8%", "+7.00 MiB", "7.00 MiB"],
    ["Java heap", "100 MiB", "83.3%", "0 B", "100 MiB"],
  ]);
  // At the right edge: the limit, empty room, and then each layer, which has a colour of its own.
  const read = (canvas, mebibytes) =>
    mebibytes.map((it) =>
      canvas
        .getContext("2d")
        .getImageData(canvas.width - 2, 278 - (258 * it) / 160, 1, 1)
        .data.join(),
    );
  const colors = await page.$eval("#memory-chart", read, [160, 140, 113, 104, 50]);
  assert.deepEqual([colors[1], new Set(colors).size], ["0,0,0,0", 5]);
  await page.mouse.move(...(await viewer.point("#memory-chart", 0.52, 150)));
  assert.match(await viewer.text("#tooltip"), /^103 MiB resident at 4.00 s .*malloc in use 3.00 MiB/);
  await page.selectOption("#memory-task", "attempt_1_0001_m_000000_0");
  assert.match(await viewer.text("#memory .cards"), /101 MiB/);
});

onPage("spark", "Spark's page opens on its queries, and an operator leads to its graph", async (viewer, page) => {
  assert.equal(await viewer.text("#queries .cards"), "Queries 2 CPU in tasks 1.00 s Outside tasks 50.0%");
  assert.deepEqual((await viewer.rows("#ranking"))[0], ["sorting", "800 ms 80.0%", "100 ms 100.0%", "900 ms", "1"]);
  assert.deepEqual(await viewer.rows("#plan-0"), [
    ["#1 Sort", "600 ms 75.0%", "100 ms 100.0%", "", "1.00 KiB", "0"],
    ["#2 Range", "200 ms 25.0%", "", "5,000", "", "0"],
  ]);
  assert.deepEqual(await viewer.rows("#outside"), [["loading classes", "1.00 s", "50.0%"]]);
  await page.click("#plan-0-row-0 td:first-child");
  assert.match(await viewer.boxAt(0.99, 2), /^App\.compare .* Total 100\.0% · 600 ms/);
  await viewer.press("Queries");
  await page.click("#plan-0-row-0 td:nth-child(3) button");
  assert.match(await viewer.boxAt(0.99, 2), /^App\.spill .* Total 100\.0% · 100 ms/);
  await viewer.press("Queries");
  await page.click("#ranking-row-1");
  await viewer.press("Flame graph of the query");
  assert.match(await viewer.text("#chips"), /^spark\.query_name:<b>,:% Filtered to 10\.0%/);
});

onPage("job-by-task", "grouped by task, each has its own graph", async (viewer, page) => {
  await viewer.press("Job");
  await page.click("#all-tasks-row-0");
  await viewer.press("Flame graph of this task");
  assert.match(await viewer.boxAt(0.01, 2), /^Map\.retry .* Total 75\.0%/);
  assert.match(await viewer.text("#tracks"), /Memory peak 107 MiB/);
});

onPage("labelled", "labels narrow the graph, with one value for each key", async (viewer, page) => {
  const offered = () => page.locator("#labels optgroup option").allTextContents();
  assert.deepEqual(await offered(), ["70.0% pay", "50.0% a", "40.0% <b>,:%"]);
  await page.selectOption("#labels", { label: "50.0% a" });
  assert.match(await viewer.text("#chips"), /^tenant:a Filtered to 50\.0%/);
  assert.deepEqual(await offered(), ["60.0% pay", "50.0% a", "40.0% <b>,:%"]);
  await page.selectOption("#labels", { label: "60.0% pay" });
  assert.match(await viewer.boxAt(0.01, 2), /^App\.pay .* Total 100\.0% · 300 ms/);
  await page.selectOption("#labels", { label: "57.1% <b>,:%" });
  assert.match(await viewer.text("#chips"), /^step:pay tenant:<b>,:% Filtered to 40\.0%/);
  await page.click("#chips .chip:nth-child(2)");
  assert.match(await viewer.text("#chips"), /^step:pay Filtered to 70\.0%/);
});

onPage("diff", "a comparison is red where it grew and blue where it shrank", async (viewer, page) => {
  assert.match(
    await viewer.boxAt(0.3, 1),
    /^App\.slower a Before 10\.0 s After 20\.0 s Change \+10\.0 s \(\+100\.0%\)$/,
  );
  const [slower, same, faster] = await Promise.all([0.5, 0.8, 0.97].map((across) => viewer.colorAt(across, 1)));
  assert.ok(slower.red > slower.blue + 50 && faster.blue > faster.red + 50, JSON.stringify([slower, faster]));
  assert.ok(Math.abs(same.red - same.blue) < 10, JSON.stringify(same));

  await viewer.press("Before");
  await viewer.press("Inverted");
  assert.match(await viewer.boxAt(0.99, 1), /^App\.gone a Before 2\.00 s After 0 ms/);

  await viewer.press("Changes");
  assert.match(await viewer.text("#changes"), /Limit of 2% Failed Failed: a\.App\.slower grew .* with one run a side/);
  assert.deepEqual(
    (await viewer.rows("#changed-rows")).map((row) => [row[0], row[3], row[6]]),
    [
      ["a.App.slower", "+10.0 s", "over the limit"],
      ["a.App.faster", "−4.00 s", "shrank"],
      ["a.App.gone", "−2.00 s", "shrank"],
      ["a.App$$Lambda.run", "0 ms", "within noise, may be over the limit"],
    ],
  );

  await page.fill("#search", "gone");
  assert.equal(await viewer.text("#matched"), "Matched 1 row");
  await viewer.show("search=gone");
  assert.equal(await viewer.text("#matched"), "Matched only in Before");
});

onPage("diff-near", "a gate that cannot tell says so, and of which row", async (viewer) => {
  await viewer.press("Changes");
  assert.match(await viewer.text("#reason"), /^Cannot tell: a\.App\.slower may have grown/);
  assert.equal((await viewer.rows("#changed-rows"))[0][6], "grew, may be over the limit");
});

onPage("diff-far", "a gate that passed says so on every tab", async (viewer) => {
  assert.match(await viewer.text("#subtitle"), /^Passed/);
});

onPage("markup", "names stay text", async (viewer, page) => {
  const markup = "</script><img src=x onerror=alert(1)>{{data}}";
  assert.ok((await page.title()).startsWith(markup));
  assert.ok((await viewer.boxAt(0.5, 1)).startsWith(markup));
  await viewer.show("tab=methods&all=1");
  for (const tab of ["Methods", "Job", "Details"]) {
    await viewer.press(tab);
    assert.ok((await viewer.text("main")).includes(markup), tab);
    assert.equal(await page.locator("img").count(), 0);
  }
  await viewer.press("Flame graph");
  await page.selectOption("#thread", { index: 1 });
  await page.reload();
  await viewer.ready();
  assert.match(await viewer.text("#status"), /18 samples/);
});

onPage("untimed", "a profile without times shows samples, and accounts for all of them", async (viewer, page) => {
  assert.equal(await page.isVisible("#strip"), false);
  assert.match(await viewer.boxAt(0.5, 2), /Total 70\.0% · 70 samples/);
  assert.match(await viewer.boxAt(0.8, 1), /^<unknown> Total 20\.0%/);
  assert.match(await viewer.boxAt(0.95, 1), /^<lost>\.below_cutoff Total 10\.0%/);
});

onPage("waiting", "wall time tells running from waiting", async (viewer, page) => {
  assert.match(await viewer.boxAt(0.1, 3), /^<waiting>\.sleep .*Total 45\.0%/);
  await page.click("#activity-running");
  assert.match(await viewer.boxAt(0.9, 2), /^App\.work .* Total 100\.0% · 250 ms/);
  await page.click("#activity-waiting");
  assert.match(await viewer.boxAt(0.9, 2), /^App\.load .* Total 40\.0% · 300 ms/);
  await viewer.press("Details");
  assert.match(await viewer.text("#facts .cards"), /Waiting 75\.0% of Wall/);
});

onPage("deep", "a stack of 30,000 frames is drawn, and a mangled URL does no harm", async (viewer, page) => {
  await viewer.press("Inverted");
  assert.match(await viewer.boxAt(0.5, 1), /^App\.bottom/);
  await page.evaluate(() => (location.hash = "tab=x&measure=x&zoom=9.x&from=x&to=-1&sort=x&focus=x&theme=x&thread=x"));
  await page.waitForSelector("#empty");
  await viewer.press("Methods");
  assert.match(await viewer.text("#method-list"), /Nothing matches/);
});

onPage("deep", "a match narrower than a pixel is marked", async (viewer, page) => {
  await page.fill("#search", "needle");
  assert.equal(await viewer.text("#matched"), "Matched <0.1% · 10.0 ms");
  const { red, green } = await viewer.colorAt(0.9999, 1);
  assert.ok(red - green > 50, `${red} ${green}`);
});
