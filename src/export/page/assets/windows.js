// Telemetry windows, as a heat table of window by node.

/** @import { Page, TelemetryWindow, WindowMeasure, WindowRow } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Choices } from "./figures.js" */
import { h } from "./dom.js";
import { describe, groupBy, isKnown, without } from "./figures.js";
import * as f from "./format.js";
import { note, scroller } from "./widgets.js";

/** @typedef {{title: string, name: WindowMeasure, format: f.Format}} Measure */

/** @type {Measure[]} */
const MEASURES = [
  { title: "Coverage", name: "coverage", format: f.percent },
  { title: "SM active", name: "sm_active", format: f.percent },
  { title: "Tensor active", name: "tensor_active", format: f.percent },
  { title: "Utilization", name: "utilization", format: f.percent },
  { title: "Power", name: "power_watts", format: f.watts },
  { title: "Fabric", name: "fabric_bytes_per_second", format: f.byteRate },
];

const MOST_COLUMNS = 16;
/** The default threshold of the dropout finding. */
const LOW_COVERAGE = 0.9;

/** @param {WindowRow} row */
const place = ({ node, rank, gpu }) =>
  [node ?? (isKnown(rank) && `rank ${rank}`), gpu && `GPU ${gpu}`].filter(Boolean).join(" ") || "unnamed";

/** @type {(row: WindowRow | undefined, measure: Measure, highest: number) => Child} */
function cell(row, { name, format }, highest) {
  if (!row) return h("td", {});
  const value = row[name];
  if (!isKnown(value)) return h("td", { class: "note" }, f.UNKNOWN);
  if (name !== "coverage") {
    const idle = row.participant === false && " (idle)";
    return h("td", { class: "shade", ".style": `--share: ${highest > 0 ? value / highest : 0}` }, format(value), idle);
  }
  const [isLow, hasNoClock] = [value < LOW_COVERAGE, row.clock_state === "missing"];
  const tone = isLow ? "bad" : hasNoClock ? "warn" : "good";
  return h("td", { class: tone }, isLow && "▼ ", format(value), hasNoClock && ", no clock");
}

/** @type {(windows: TelemetryWindow[], measure: Measure) => Child} */
function heatTable(windows, measure) {
  const all = windows.flatMap(({ labels, nodes }) => nodes.items.map((row) => ({ ...row, labels })));
  const byCoverage = all.toSorted((a, b) => (a.coverage ?? 1) - (b.coverage ?? 1));
  const places = [...new Set(byCoverage.map(place))];
  // A table that is wider than the screen must not hide them.
  const troubled = new Set(all.filter((row) => (row.coverage ?? 1) < LOW_COVERAGE).map(place));
  const columns = places
    .slice(0, MOST_COLUMNS)
    .sort((a, b) => +troubled.has(b) - +troubled.has(a) || f.naturally(a, b));
  const total = Math.max(places.length, ...windows.map(({ nodes }) => nodes.total));
  const highest = all.reduce((most, row) => Math.max(most, row[measure.name] ?? 0), 0);

  // Each node may store a window in a file of its own. Files are told apart only where they claim one cell.
  const lines = groupBy(all, ({ labels }) => without(labels, "file")).flatMap(([key, rows]) =>
    new Set(rows.map(place)).size === rows.length
      ? [{ key, rows, about: describe(without(rows[0].labels, "file", "window")) }]
      : groupBy(rows, ({ labels }) => labels).map(([key, rows]) => ({
          key,
          rows,
          about: describe(without(rows[0].labels, "window")),
        })),
  );
  const body = lines.map(({ key, rows, about }) =>
    h(
      "tr",
      { key },
      h("th", { scope: "row" }, rows[0].labels.window, about && note(about)),
      columns.map((column) =>
        cell(
          rows.find((row) => place(row) === column),
          measure,
          highest,
        ),
      ),
    ),
  );
  const head = h(
    "tr",
    {},
    ["Window", ...columns].map((title) => h("th", { scope: "col" }, title)),
  );
  const about = [
    measure.name === "coverage" && "Coverage is the share of the expected samples that were taken.",
    total > columns.length &&
      `These are the ${columns.length} nodes with the lowest coverage, of ${f.count(total)} or more.`,
  ];
  return h(
    "figure",
    { class: "whole" },
    h("figcaption", {}, note(about.filter(Boolean).join(" "))),
    scroller(
      `${measure.title} by window and node`,
      h("table", { class: "heat" }, h("thead", {}, head), h("tbody", {}, body)),
    ),
  );
}

/** @type {(page: Page<TelemetryWindow>, choices: Choices) => Child} */
export function windows(page, choices) {
  const rows = page.items.flatMap(({ nodes }) => nodes.items);
  /** @param {Measure} measure */
  const share = ({ name }) => rows.filter((row) => isKnown(row[name])).length / rows.length;
  // The first is shown unasked, so it should be one that most cells have.
  const known = MEASURES.filter((it) => share(it) > 0).sort((a, b) => Math.round(share(b)) - Math.round(share(a)));
  const { picked = MEASURES[0], buttons } = choices.pick("windows", known);
  const figures = picked && page.total > 0 ? [() => heatTable(page.items, picked)] : [];
  return choices.part({ title: "Telemetry windows", hint: buttons, page, noun: "window" }, figures);
}
