// The real binary on files of a test's own, and a browser that fails the test on an error or a foreign request.

/** @import { TestContext } from "node:test" */
/** @import { BrowserContextOptions, Locator, Page } from "playwright-core" */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import { chromium } from "playwright-core";

const PATIENCE_MS = 20_000;

const { RANKWATCH, CHROMIUM } = process.env;
assert(RANKWATCH && CHROMIUM, "run scripts/test-page");

const browser = await chromium.launch({
  executablePath: CHROMIUM,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
after(() => browser.close());

/** Repeats a check until it passes. @param {() => Promise<unknown>} check */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await setTimeout(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** @type {(locator: Locator, pattern: RegExp) => Promise<unknown>} */
export const shows = (locator, pattern) => eventually(async () => assert.match(await locator.innerText(), pattern));

export class Server {
  root = mkdtempSync(join(tmpdir(), "rankwatch-page-"));
  url = "";
  stop = async () => {};

  /** @param {string[]} flags Paths are relative to the root. */
  constructor(flags) {
    this.flags = flags;
    mkdirSync(join(this.root, "results"));
  }

  /** @param {Record<string, string | Uint8Array>} files */
  write(files, flag = "w") {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(this.root, name)), { recursive: true });
      writeFileSync(join(this.root, name), content, { flag });
    }
  }

  /** @param {string} name */
  remove(name) {
    rmSync(join(this.root, name), { recursive: true });
  }

  /** Takes the port that it had before, if any. */
  async start() {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const child = spawn(`${RANKWATCH}`, ["serve", "--listen", listen, ...this.flags], { cwd: this.root });
    const closed = once(child, "close");
    this.stop = async () => void (await Promise.all([closed, child.kill()]));
    let log = "";
    createInterface(child.stderr).on("line", (line) => {
      log += `${line}\n`;
    });
    await eventually(async () => {
      this.url = /listening on (\S+)/.exec(log)?.[1] ?? assert.fail(log);
      assert.equal((await fetch(`${this.url}/-/ready`)).status, 200);
    });
  }
}

/** @type {(t: TestContext, files: Parameters<Server["write"]>[0], flags?: string[]) => Promise<Server>} */
export async function serve(t, files, flags = ["--no-sensors", "results"]) {
  const server = new Server(flags);
  t.after(async () => {
    await server.stop();
    server.remove(".");
  });
  server.write(files);
  await server.start();
  return server;
}

/** @type {(t: TestContext, url: string, options?: BrowserContextOptions) => Promise<Page>} */
export async function open(t, url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
  page.setDefaultTimeout(PATIENCE_MS);
  const base = new URL(".", url).href;
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(`${error.stack}`));
  page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
  page.on("request", (request) => request.url().startsWith(base) || faults.push(`request: ${request.url()}`));
  page.on("response", (reply) => reply.status() === 404 && faults.push(`not found: ${reply.url()}`));
  // Breaches of the content security policy show here. Failed loads are what some tests are about.
  page.on("console", (line) => line.text().startsWith("Failed to load resource") || faults.push(line.text()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return page;
}

/** @param {Page} page Returns once a refresh that began after the call has been drawn. */
export async function refreshed(page) {
  const request = await page.waitForRequest(/api\/status/);
  await (await request.response())?.finished();
  await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
}

/** What Chart.js has drawn. @param {Page} page @param {string} title */
export async function chart(page, title) {
  const element = page.getByRole("img", { name: `Chart: ${title}`, exact: true }).first();
  await element.scrollIntoViewIfNeeded();
  return element.locator("canvas").evaluate((/** @type {HTMLCanvasElement} */ canvas) => {
    /** @type {import("chart.js").Chart} */
    const { data, scales } = Reflect.get(window, "Chart").getChart(canvas);
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy?.drawImage(canvas, 0, 0);
    const pixels = new Uint32Array(copy?.getImageData(0, 0, canvas.width, canvas.height).data.buffer ?? []);
    const red = getComputedStyle(canvas).getPropertyValue("--bad");
    const redPixel = Number.parseInt(`ff${red.slice(5)}${red.slice(3, 5)}${red.slice(1, 3)}`, 16);
    return {
      labels: data.labels,
      series: Object.fromEntries(data.datasets.map((it) => [it.label, [...it.data]])),
      colours: data.datasets.map((it) => it.backgroundColor),
      hidden: data.datasets.filter((it) => it.hidden).map((it) => it.label),
      scales: Object.values(scales).map((scale) => scale.type),
      hasRed: pixels.includes(redPixel),
    };
  });
}
