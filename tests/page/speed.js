// Times the page of a running server, from the request to the first chart: node tests/page/speed.js URL

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { chromium } from "playwright-core";

const LOADS = 9;

const url = process.argv[2];
assert(url, "usage: node tests/page/speed.js URL");
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
const times = [];
while (times.length < LOADS) {
  // Tall, because a chart far below the screen is not drawn.
  const page = await browser.newPage({ viewport: { width: 1280, height: 1200 } });
  await page.goto(url, { waitUntil: "commit" });
  const drawn = await page.waitForFunction(
    () => document.querySelector("#files tbody") && document.querySelector("canvas") && performance.now(),
  );
  times.push(Math.round(Number(await drawn.jsonValue())));
  await page.close();
}
await browser.close();
times.sort((a, b) => a - b);
console.log(`median ${times[(LOADS - 1) / 2]} ms, slowest ${times.at(-1)} ms`);
