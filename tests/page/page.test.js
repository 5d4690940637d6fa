/** @import { AddressInfo } from "node:net" */
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, get } from "node:http";
import { describe, test } from "node:test";
import { allreduce, GPU, gpu, peakMemory, progressLine, stepTrace, timers, times, windows } from "./fixtures.js";
import { chart, eventually, open, refreshed, serve, shows } from "./harness.js";

const JOB = { "results/job/steps.csv": stepTrace({ straggler: 10 }) };

/** @type {(count: number) => Record<string, string>} */
const manyJobs = (count) =>
  Object.fromEntries(times(count, (at) => [`results/job${`${at}`.padStart(3, "0")}/steps.csv`, stepTrace()]));

// Most of a test's time is spent waiting for the next refresh.
describe("the status page", { concurrency: 3 }, () => {
  test("names the straggler, and marks it among ranks in numeric order", async (t) => {
    const { url } = await serve(t, { ...JOB, "results/calm/steps.csv": stepTrace() });
    const page = await open(t, url);
    await shows(page.locator("#findings"), /straggler\s+Rank 10 of dp12-tp1-pp1 holds the job back/);
    assert.equal(await page.title(), "1 finding · rankwatch");
    const { labels, series, hasRed } = await chart(page, "dp12-tp1-pp1");
    assert.deepEqual(labels, times(12, String));
    assert.deepEqual(Object.keys(series), ["Compute", "Exposed communication", "Idle"]);
    assert.deepEqual(series.Idle.slice(9), [0.1, 0.9, 0.1]);
    assert(hasRed);

    await page.getByRole("link", { name: "calm" }).click();
    await shows(page.locator("#experiment-title"), /^calm$/);
    assert(!(await chart(page, "dp12-tp1-pp1")).hasRed);
    await page.reload();
    await shows(page.locator("#experiment-title"), /^calm$/);
  });

  test("keeps the straggler in a job of many ranks, and says that it is cut", async (t) => {
    const { url } = await serve(t, {
      "results/a/steps.csv": stepTrace({ ranks: 1024, straggler: 777, config: "dp1024" }),
    });
    const page = await open(t, url);
    assert((await chart(page, "dp1024")).labels?.includes("777"));
    await shows(page.locator("#experiment"), /worst of 1,024 ranks/);
  });

  test("shows a layout's missing figure as unknown", async (t) => {
    const { url } = await serve(t, { ...JOB, "results/job/memory.csv": peakMemory("dp6-tp2-pp1", 40) });
    const page = await open(t, url);
    assert.deepEqual((await chart(page, "Step time")).series, { Step: [2, null] });
    assert.deepEqual((await chart(page, "Peak memory of the fullest rank")).series, {
      Peak: [null, 40 * 2 ** 30],
    });
    await page.getByLabel("Numbers: Step time").click();
    await shows(
      page.getByRole("group", { name: "Step time" }),
      /dp12-tp1-pp1\s+2 s\s+unknown\s+dp6-tp2-pp1\s+unknown\s+40 GiB/,
    );
  });

  test("lists more suspect nodes than findings", async (t) => {
    const files = times(30, (at) => [`nodes/node${at}.txt`, allreduce(at < 10 ? 3 : 1)]);
    const { url } = await serve(t, Object.fromEntries(files), ["--no-sensors", "nodes/{peer}.txt"]);
    const page = await open(t, url);
    await page.getByText("10 nodes in slow or failed peer runs, of 30 tested").first().click();
    assert.equal(await page.locator("#findings tbody tr").count(), 10);
  });

  test("draws curves on log axes, with their baseline or their peers", async (t) => {
    const files = times(6, (at) => [
      [`nightly/${at}.txt`, allreduce(at === 5 ? 2 : 1)],
      [`nodes/node${at}.txt`, allreduce(at === 3 ? 2 : 1)],
    ]);
    const { url } = await serve(t, Object.fromEntries(files.flat()), [
      "--no-sensors",
      "nightly/{run}.txt",
      "nodes/{peer}.txt",
    ]);
    const page = await open(t, `${url}/#experiment=nightly`);
    /** @param {{x: number, y: number}[]} points */
    const start = ([first]) => [first?.x, Math.round((first?.y ?? 0) * 1e6)];
    const nightly = await chart(page, "allreduce · osu");
    assert.deepEqual(nightly.scales, ["logarithmic", "logarithmic"]);
    assert.deepEqual(start(nightly.series.measured), [1024, 20]);
    assert.deepEqual(start(nightly.series.baseline), [1024, 10]);
    assert.equal((await chart(page, "allreduce · osu, against its baseline")).series.measured[0].y, 2);

    await page.locator("#findings").getByRole("link", { name: "nodes" }).click();
    await shows(page.locator("#experiment"), /slow: node3/);
    const nodes = await chart(page, "allreduce · osu");
    assert.deepEqual(start(nodes.series.node3), [1024, 20]);
    assert.deepEqual(start(nodes.series["median of peers"]), [1024, 10]);
  });

  test("shows windows by node, and timers", async (t) => {
    const { url } = await serve(t, { "results/a/windows.csv": windows(), "results/a/timers.json": timers });
    const page = await open(t, url);
    await shows(page.locator(".heat"), /node2\s+node1\s+node10\s+train\s+▼ 75%\s+100%\s+100%/);
    await page.getByRole("button", { name: "Power" }).click();
    await shows(page.locator(".heat"), /500 W\s+600 W\s+unknown/);
    assert.deepEqual((await chart(page, "Rank 0")).series, { Mean: [0.25], Most: [0.4] });
  });

  test("shows live sensors, and one that is down", async (t) => {
    const server = await serve(t, gpu, ["--sysfs", "sys", "--nvml-lib", "./none"]);
    const page = await open(t, server.url);
    await shows(page.getByRole("group", { name: "GPUs" }), /0: Toy GPU\s+42%\s+16 GiB of 64 GiB\s*$/);
    await shows(page.locator("#findings"), /No path is watched.*rankwatch serve \/path/s);
    server.write({ [`${GPU}/gpu_busy_percent`]: "", [`${GPU}/mem_info_vram_used`]: "" });
    await shows(page.locator("#sensors"), /is gone: .*amd card0/);
  });

  test("lists, filters and pages files and experiments, and loads only the one that is open", async (t) => {
    const server = await serve(t, {
      ...manyJobs(60),
      "results/notes.txt": "Nothing to see.\n",
      "results/model.bin": Uint8Array.from(times(4096, (at) => at)),
      "results/torn/steps.csv": `${stepTrace()}dp12-tp1-pp1,many,1,1,1,1,1,1\n`,
    });
    const page = await open(t, server.url);
    const [files, rows] = [page.locator("#files"), page.locator("#files tbody tr")];
    await shows(rows.first(), /torn\/steps.csv\s+served\s+step_trace_summary\s+12\s+1\s+line 14/);
    assert.equal(await rows.count(), 25);
    await page.getByLabel("Next experiments").click();
    await shows(page.locator(".picker"), /26–50 of 61/);
    await page.getByLabel("Search experiments").fill("JOB04");
    await eventually(async () => assert.equal(await page.locator(".picker li").count(), 10));
    const asked = await page.evaluate(() => performance.getEntriesByType("resource").map(({ name }) => name));
    assert.equal(new Set(asked.filter((url) => url.includes("api/experiment?"))).size, 1);

    await files.getByRole("button", { name: "1 unrecognised" }).click();
    await shows(files.locator("tbody"), /^\S*notes.txt\s+unrecognised\s+no known format\s*$/);
    await page.getByLabel("Search files").fill("job0");
    await shows(files, /No file matches/);
    await files.getByRole("button", { name: "All 63" }).click();
    await shows(files, /1–25 of 60/);
    for (const range of [/26–50 of 60/, /51–60 of 60/]) {
      await page.getByLabel("Next files").click();
      await shows(files, range);
    }
    for (const at of times(15, (at) => 45 + at)) server.remove(`results/job0${at}`);
    await shows(files, /26–45 of 45/);
  });

  test("treats names and labels as text", async (t) => {
    const markup = "<img src=x onerror=alert(1)>";
    const folder = `${markup} &amp; #?%41+'"\\ é`;
    const { url } = await serve(t, {
      [`results/${folder}/<script>alert(2)<script>.csv`]: stepTrace({ straggler: 1, config: markup }),
      [`results/${folder}/windows.csv`]: windows("<b>bold</b>", "__proto__"),
      "results/constructor/__proto__": stepTrace(),
    });
    const page = await open(t, `${url}/#experiment=constructor`);
    await chart(page, "dp12-tp1-pp1");
    await page.locator("#findings").getByRole("link", { name: folder, exact: true }).first().click();
    await shows(page.locator(".heat"), /__proto__.*<b>bold<\/b>/s);
    assert.equal(await page.locator("#experiment-title").textContent(), folder);
    await chart(page, markup);
    await shows(page.locator("#files"), /<script>alert\(2\)<script>\.csv/);
    assert.equal(await page.locator("body :is(img, script, b)").count(), 0);
  });

  test("goes from empty to a finding and back", async (t) => {
    const server = await serve(t, {});
    const page = await open(t, server.url);
    await shows(page.locator("#findings"), /No results yet\s+No file was found in\s+\S*results/);
    server.write(JOB);
    await shows(page.locator("#findings"), /Rank 10/);
    await chart(page, "dp12-tp1-pp1");
    server.write({ "results/job/steps.csv": stepTrace() });
    await shows(page.locator("#findings"), /Nothing stands out in 1 served file/);
    await eventually(async () => assert(!(await chart(page, "dp12-tp1-pp1")).hasRed));
    server.remove("results/job");
    await shows(page.locator("#findings"), /No results yet/);
    await eventually(async () => assert.equal(await page.locator("canvas").count(), 0));
  });

  test("keeps focus, selection, scroll and open tables through a refresh", async (t) => {
    const server = await serve(t, { ...manyJobs(3), ...JOB, "results/job/train.log": progressLine(10) });
    const page = await open(t, server.url, { viewport: { width: 1280, height: 500 } });
    await page.getByLabel("Numbers: dp12-tp1-pp1").click();
    const link = page.locator(".picker").getByRole("link", { name: "job002" });
    await link.focus();
    await page.evaluate(() => getSelection()?.selectAllChildren(document.querySelector("#findings li p") ?? document));
    const state = async () => ({
      focus: await page.evaluate(() => document.activeElement?.getAttribute("href")),
      selection: await page.evaluate(() => `${getSelection()}`),
      table: Math.round((await page.getByRole("group", { name: "dp12-tp1-pp1" }).boundingBox())?.y ?? NaN),
    });
    await page.evaluate(() => document.querySelector("#experiment .scroller")?.scrollIntoView());
    const before = await state();
    assert.match(before.selection, /^Rank 10/);

    // The new findings push the charts down, and reorder the list around the link that has the focus.
    server.write({ "results/job/train.log": progressLine(20) }, "a");
    server.write({ "results/job002/steps.csv": stepTrace({ straggler: 3 }) });
    await shows(page.locator(".facts"), /20 of 1,000\s+Step\s+1.5 s\s+Loss\s+2.5/);
    await shows(page.locator("#findings"), /Rank 3/);
    await refreshed(page);
    const { table, ...after } = await state();
    assert.deepEqual(after, { focus: "#experiment=job002", selection: before.selection });
    assert(Math.abs(table - before.table) <= 1, `the table moved from ${before.table} to ${table}`);
  });

  test("shows more on request, beyond what it first loaded", async (t) => {
    const steps = times(70, (at) => stepTrace({ straggler: 1, config: `dp12-tp${at + 1}` }).split("\n"));
    const rows = [steps[0]?.[0], ...steps.flatMap((lines) => lines.slice(1))];
    const page = await open(t, (await serve(t, { "results/job/steps.csv": rows.join("\n") })).url);
    await shows(page.locator("#findings"), /6 of 70/);
    await page.getByRole("button", { name: "Show more findings" }).click();
    await shows(page.locator("#findings"), /31 of 70/);
    const part = page.locator(".part", { hasText: "Step of each rank" });
    await shows(part, /64 loaded, 70 in all/);
    for (const _ of times(9, String)) await page.getByRole("button", { name: "Show more steps" }).click();
    await eventually(async () => assert.equal(await part.locator("figure").count(), 70));
  });

  test("keeps a series switched off when its chart changes", async (t) => {
    const server = await serve(t, JOB);
    const page = await open(t, server.url);
    await chart(page, "dp12-tp1-pp1");
    const canvas = page.locator("canvas").first();
    const box = await canvas.evaluate((it) => Reflect.get(window, "Chart").getChart(it).legend.legendHitBoxes[0]);
    await canvas.click({ position: { x: box.left + 5, y: box.top + 5 } });
    server.write({ "results/job/steps.csv": stepTrace({ straggler: 2 }) });
    await eventually(async () => assert.equal((await chart(page, "dp12-tp1-pp1")).series.Idle[2], 0.9));
    assert.deepEqual((await chart(page, "dp12-tp1-pp1")).hidden, ["Compute"]);
  });

  test("says when the server is unreachable, not ready or paused, and recovers", async (t) => {
    const server = await serve(t, JOB);
    const page = await open(t, server.url);
    const notice = page.getByRole("status");
    await shows(page.locator("#findings"), /Rank 10/);
    await server.stop();
    await shows(notice, /cannot be reached. What is shown is from/);
    await shows(page.locator("#findings"), /Rank 10/);
    await server.start();
    await shows(notice, /^$/);

    await page.route("**/api/**", (route) => route.fulfill({ status: 503 }));
    await page.reload();
    await shows(notice, /not ready/);
    assert.doesNotMatch(await page.locator("main").innerText(), /No results|Nothing stands out/);
    await page.unrouteAll();
    await shows(page.locator("#findings"), /Rank 10/);

    await page.getByRole("button", { name: "Pause" }).click();
    await shows(notice, /^Paused/);
    await assert.rejects(page.waitForRequest(/api\/status/, { timeout: 3000 }));
    await Promise.all([refreshed(page), page.getByRole("button", { name: "Resume" }).click()]);
  });

  test("warns of a path that has not been listed for long", async (t) => {
    const page = await open(t, (await serve(t, JOB)).url);
    await page.route("**/api/status?*", async (route) => {
      const status = await (await route.fetch()).json();
      await route.fulfill({ json: { ...status, time: status.time + 3 * 3600 } });
    });
    await shows(page.getByRole("status"), /results was last listed 3 h ago/);
    await page.unrouteAll({ behavior: "wait" });
  });

  test("works by keyboard", async (t) => {
    const page = await open(t, (await serve(t, { ...JOB, "results/other/windows.csv": windows() })).url);
    /** @param {import("playwright-core").Locator} target */
    const press = async (target) => {
      await target.waitFor();
      for (let tabs = 0; !(await target.evaluate((it) => it.matches(":focus-visible"))); tabs++) {
        assert(tabs < 40, "Tab does not reach it");
        await page.keyboard.press("Tab");
      }
      await page.keyboard.press("Enter");
    };
    await press(page.locator("#findings").getByRole("link", { name: "other" }));
    await shows(page.locator(":focus"), /^other$/);
    await press(page.getByRole("button", { name: "Power" }));
    await shows(page.locator(".heat"), /600 W/);
    await press(page.locator(".picker").getByRole("link", { name: "job" }));
    await press(page.getByLabel("Numbers: dp12-tp1-pp1"));
    await shows(page.getByRole("group", { name: "dp12-tp1-pp1" }), /10\s+2 s\s+1 s\s+100 ms\s+900 ms/);
    await press(page.getByLabel("Search files"));
    await page.keyboard.type("windows");
    await shows(page.locator("#files tbody"), /^\S*windows.csv[^/]*$/);
  });

  test("follows the colour scheme, charts included", async (t) => {
    const page = await open(t, (await serve(t, JOB)).url, { colorScheme: "dark" });
    const brightness = () =>
      page.locator("html").evaluate((html) => Number(/\d+/.exec(getComputedStyle(html).backgroundColor)));
    const { colours } = await chart(page, "dp12-tp1-pp1");
    assert((await brightness()) < 50);
    await page.emulateMedia({ colorScheme: "light" });
    assert((await brightness()) > 200);
    await eventually(async () => assert.notDeepEqual((await chart(page, "dp12-tp1-pp1")).colours, colours));
  });

  test("fits a phone, also with long names", async (t) => {
    const long = "x".repeat(200);
    const { url } = await serve(
      t,
      {
        [`results/${long}/${long}.csv`]: stepTrace({ straggler: 1, config: long }),
        [`results/${long}/windows.csv`]: windows(long, long),
        ...Object.fromEntries(times(6, (at) => [`results/${long}/${long}${at}.txt`, allreduce(at === 3 ? 2 : 1)])),
      },
      ["--no-sensors", "results", `results/${long}/{peer}.txt`],
    );
    const page = await open(t, url, { viewport: { width: 360, height: 700 } });
    await chart(page, long);
    await shows(page.locator("#experiment"), /slow: x/);
    await shows(page.locator("#files"), /windows.csv/);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  });

  test("works under a proxy's path", async (t) => {
    const { url } = await serve(t, JOB);
    const proxy = createServer((request, reply) => {
      get(url + request.url?.replace("/cluster/a", ""), (answer) =>
        answer.pipe(reply.writeHead(answer.statusCode ?? 502, answer.headers)),
      ).on("error", () => reply.destroy());
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    t.after(() => proxy.close().closeAllConnections());
    const page = await open(t, `http://127.0.0.1:${/** @type {AddressInfo} */ (proxy.address()).port}/cluster/a/`);
    assert((await chart(page, "dp12-tp1-pp1")).hasRed);
  });

  test("embeds the Chart.js of the lock file, and its licence", async (t) => {
    const { url } = await serve(t, {});
    /** @param {string} name */
    const installed = (name) => readFileSync(new URL(`node_modules/chart.js/${name}`, import.meta.url), "utf8");
    const script = installed("dist/chart.umd.min.js").replace(/^\/\/# sourceMappingURL.*\n?/m, "");
    assert((await (await fetch(`${url}/assets/chart.umd.js`)).text()) === script, "see docs/status-page.md");
    assert((await (await fetch(`${url}/assets/chart.LICENSE`)).text()).includes(installed("LICENSE.md")));
  });
});
