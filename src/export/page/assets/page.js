// The page's state, its refresh, and what stands around the sections.

/** @import { Experiment, FileReport, Page, Status, Summary } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Tone } from "./widgets.js" */
import "./charts.js";
import { Feed } from "./api.js";
import { byId, h, render } from "./dom.js";
import { experimentsSection } from "./experiments.js";
import { Choices, GROUPS_AT_ONCE } from "./figures.js";
import { blindSpots, filesSection, fileTotal } from "./files.js";
import { findingsSection } from "./findings.js";
import * as f from "./format.js";
import { sensorsDown, sensorsSection } from "./sensors.js";
import { badge } from "./widgets.js";

const REFRESH_MS = 2000;
const LONGEST_REFRESH_MS = 30_000;
/** A slow server is asked less often, so that an open page takes a tenth of its time at most. */
const REST_PER_WAIT = 10;

/** @type {Feed<Status>} */
const status = new Feed("status", 6, draw);
/** @type {Feed<Page<Summary>>} */
const list = new Feed("experiments", 25, draw);
/** @type {Feed<Experiment>} */
const experiment = new Feed("experiment", GROUPS_AT_ONCE, draw);
/** @type {Feed<Page<FileReport>>} */
const files = new Feed("files", 25, draw);
const feeds = [status, list, experiment, files];

let choices = new Choices(experiment);
let isPaused = false;
let wake = () => {};
/** @type {string | undefined} The section that the address names, until there is one to scroll to. */
let destination;

/** @param {string} name */
function choose(name) {
  if (name === experiment.query.name) return;
  choices = new Choices(experiment);
  void experiment.ask({ name, limit: GROUPS_AT_ONCE });
}

function followAddress() {
  const name = new URLSearchParams(location.hash.slice(1)).get("experiment");
  if (name !== null) choose(name);
  destination = name === null ? location.hash.slice(1) : "experiment";
  draw();
}

function notice() {
  const failure = feeds.find((feed) => feed.failure !== undefined)?.failure;
  const shown = status.value ? ` What is shown is from ${f.date(status.value.time)}.` : "";
  if (failure === undefined) return isPaused && h("p", { class: "plain" }, "Paused.", shown);
  const next = isPaused ? "" : " Trying again.";
  if (failure === 503) return h("p", { class: "warn" }, "rankwatch is not ready: it is reading its first scan.", shown);
  const cause = failure === 0 ? "cannot be reached" : `answers with HTTP status ${failure}`;
  return h("p", { class: "bad" }, `rankwatch ${cause}.`, shown, next);
}

/** @type {(id: string, title: string, count: number | undefined, tone: Tone, unit?: string) => Child} */
const link = (id, title, count, tone, unit = "") =>
  h("a", { href: `#${id}` }, title, count ? [" ", badge(f.count(count) + unit, tone)] : null);

/** @param {Status} status */
function footer({ version, live }) {
  const memory = live.find((sample) => sample.name === "process_resident_memory_bytes")?.value;
  const start = live.find((sample) => sample.name === "process_start_time_seconds")?.value;
  return [
    `rankwatch ${version}`,
    start ? ` · started ${f.date(start)}` : null,
    memory ? ` · ${f.bytes(memory)} in memory` : null,
    [" · ", h("a", { href: "metrics" }, "Metrics")],
    [" · ", h("a", { href: "assets/chart.LICENSE" }, "Chart.js licence")],
  ];
}

function draw() {
  const warnings = status.value ? blindSpots(status.value).slice(0, 3) : [];
  render(byId("notice"), notice() || warnings.map((text) => h("p", { class: "warn" }, text)));
  render(byId("pause"), isPaused ? "Resume" : "Pause");
  const now = status.value;
  if (!now) return;
  const { total, items } = now.findings;
  // The page opens on the gravest finding, and stays with that experiment whatever comes later.
  const first = items[0]?.labels.experiment ?? list.value?.items[0]?.name;
  if (first !== undefined && experiment.query.name === undefined) choose(first);
  document.title = total ? `${f.plural(total, "finding")} · rankwatch` : "rankwatch";
  const hasExperiments = Boolean(list.value?.total || list.answered?.q || list.query.q);
  render(
    byId("sections"),
    link("findings", "Findings", total, "bad"),
    hasExperiments && link("experiments", "Experiments", list.value?.total, "plain"),
    link("sensors", "Sensors", sensorsDown(now).length, "bad", " down"),
    link("files", "Files", fileTotal(now), "plain"),
  );
  render(
    byId("main"),
    findingsSection(now, status),
    hasExperiments && experimentsSection(list, experiment, choices, now.time),
    sensorsSection(now, status.before),
    filesSection(now, files),
  );
  render(byId("footer"), footer(now));

  const isComplete = list.value && files.value && experiment.answered?.name === experiment.query.name;
  if (destination && isComplete) {
    const target = document.getElementById(destination);
    const top = target?.getBoundingClientRect().top ?? 0;
    if (top < 0 || top > innerHeight / 2) target?.scrollIntoView();
    destination = undefined;
  }
}

async function keepCurrent() {
  for (let isFirst = true; ; isFirst = false) {
    const start = performance.now();
    if (isFirst || !(isPaused || document.hidden)) {
      const due = feeds.filter((feed) => feed !== experiment || experiment.query.name !== undefined);
      await Promise.allSettled(due.map((feed) => feed.refresh()));
    }
    const rest = status.failure === undefined && !isFirst ? REST_PER_WAIT * (performance.now() - start) : 0;
    await new Promise((resolve) => {
      wake = () => resolve(undefined);
      setTimeout(wake, Math.min(Math.max(rest, REFRESH_MS), LONGEST_REFRESH_MS));
    });
  }
}

byId("pause").onclick = () => {
  isPaused = !isPaused;
  draw();
  wake();
};
// A link to an experiment leads to its charts, even if the address names it already.
addEventListener("click", ({ target, ctrlKey, metaKey, shiftKey }) => {
  const anchor = target instanceof Element ? target.closest("a") : null;
  if (!anchor?.hash.startsWith("#experiment=") || ctrlKey || metaKey || shiftKey) return;
  if (anchor.hash === location.hash) followAddress();
  if (anchor.closest("#findings")) document.getElementById("experiment-title")?.focus({ preventScroll: true });
});
addEventListener("hashchange", followAddress);
document.addEventListener("visibilitychange", () => wake());
followAddress();
void keepCurrent();
