// The charts of collective benchmarks. Curves that differ only in scale, peer or file share a chart.

/** @import { Curve, Page, Point } from "./api.js" */
/** @import { Line, Plot } from "./charts.js" */
/** @import { Child } from "./dom.js" */
/** @import { Choices } from "./figures.js" */
/** @import { Column } from "./widgets.js" */
import { column, describe, groupBy, isKnown, without } from "./figures.js";
import * as f from "./format.js";
import { badge } from "./widgets.js";

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {f.Format} format
 * @property {(point: Point) => f.Reading} value
 * @property {(value: number, slowdown: number) => number} usual What the baseline or the peers have instead.
 */

/** @type {Measure[]} */
const MEASURES = [
  { title: "Latency", format: f.seconds, value: (it) => it.avg, usual: (value, ratio) => value / ratio },
  {
    title: "Bus bandwidth",
    format: f.byteRate,
    value: (it) => it.bus_bandwidth,
    usual: (value, ratio) => value * ratio,
  },
  {
    title: "Algorithm bandwidth",
    format: f.byteRate,
    value: (it) => it.algorithm_bandwidth,
    usual: (value, ratio) => value * ratio,
  },
];

/** @typedef {{name: string, slowdown: "baseline_slowdown" | "peers_slowdown"}} Reference */

/** @type {Reference[]} */
const REFERENCES = [
  { name: "baseline", slowdown: "baseline_slowdown" },
  { name: "peers", slowdown: "peers_slowdown" },
];

const SCALE = ["ranks", "nodes", "peer", "file"];
/** As many as the style sheet has colours. */
const MOST_LINES = 10;

/** @type {Column<Point & {name: string}>[]} */
const COLUMNS = [
  column("Size", f.bytes, "size_bytes"),
  { title: "Curve", cell: (row) => row.name },
  column("Least", f.seconds, "min"),
  column("Mean", f.seconds, "avg"),
  column("Most", f.seconds, "max"),
  column("Bus", f.byteRate, "bus_bandwidth"),
  column("Algorithm", f.byteRate, "algorithm_bandwidth"),
  column("Against baseline", f.times, "baseline_slowdown"),
  column("Against peers", f.times, "peers_slowdown"),
];

/** @type {(curves: Curve[], value: (point: Point) => f.Reading) => boolean} */
const anyHas = (curves, value) => curves.some(({ points }) => points.items.some((point) => isKnown(value(point))));

/** A log axis has no place for 0. @type {(curve: Curve, value: (point: Point) => f.Reading) => Line["points"]} */
const trace = ({ points }, value) =>
  points.items.flatMap((point) => {
    const [x, y] = [point.size_bytes, value(point)];
    return x && y && y > 0 ? [{ x, y }] : [];
  });

/** The curves of one chart, with their names and colours. */
class Family {
  /** @param {string} key @param {Curve[]} curves */
  constructor(key, curves) {
    const labels = curves[0]?.labels ?? {};
    const varying = SCALE.filter((name) => curves.some((curve) => curve.labels[name] !== labels[name]));
    // The fewest labels that tell the curves apart.
    const naming = varying.find(
      (name) => new Set(curves.flatMap((it) => it.labels[name] ?? [])).size === curves.length,
    );
    /** @param {Curve} curve */
    const name = (curve) =>
      describe(
        Object.fromEntries(
          Object.entries(curve.labels).filter(([it]) => (naming ? it === naming : varying.includes(it))),
        ),
      );
    this.key = key;
    this.title = [labels.collective, labels.tool].filter(Boolean).join(" · ");
    this.about = describe(without(labels, "tool", "collective", ...varying));
    this.flagged = curves.filter((curve) => curve.has_finding);
    this.curves = curves;
    const inOrder = curves.toSorted((a, b) => f.naturally(name(a), name(b)));
    this.members = inOrder.map((curve, at) => {
      const own = name(curve) || "measured";
      const isInCrowd =
        "peer" in labels && !curve.has_finding && (curves.length > MOST_LINES || this.flagged.length > 0);
      /** @type {Line["colour"]} */
      const colour = isInCrowd ? "muted" : curve.has_finding && this.flagged.length === 1 ? "bad" : at;
      return { curve, name: own, group: isInCrowd ? "other peers" : own, colour, isInCrowd };
    });
    // The first line is drawn on top.
    this.members.sort((a, b) => +a.isInCrowd - +b.isInCrowd);
    this.rows = this.members.flatMap(({ curve, name }) =>
      curve.points.items.map((point) => ({ ...point, name: varying.length ? name : "" })),
    );
  }

  /** @param {Measure} measure @returns {Plot} */
  plot({ title, format, value, usual }) {
    if (this.curves.every((curve) => curve.points.items.length === 1)) {
      const labels = this.rows.map((row) =>
        [row.name, row.size_bytes && f.bytes(row.size_bytes)].filter(Boolean).join(", "),
      );
      const series = [{ name: title, colour: 0, values: this.rows.map(value) }];
      return { kind: "bars", horizontal: true, labels, format, series };
    }
    /** @type {Line[]} */
    const lines = this.members.map(({ curve, name, group, colour }) => ({
      name,
      group,
      colour,
      points: trace(curve, value),
    }));
    for (const { name: against, slowdown } of REFERENCES) {
      // The peers are on the chart themselves, so their median is drawn once.
      const members = against === "peers" ? this.members.slice(0, 1) : this.members.filter((it) => !it.isInCrowd);
      for (const { curve, name, group, colour } of members) {
        const points = trace(curve, (point) => usual(value(point) ?? NaN, point[slowdown] ?? NaN));
        if (against === "peers")
          lines.unshift({ name: "median of peers", group: "median of peers", colour: "faint", dashed: true, points });
        else if (members.length === 1)
          lines.push({ name: against, group: against, colour: "faint", dashed: true, points });
        else lines.push({ name: `${name}, baseline`, group, colour, dashed: true, points });
      }
    }
    return { kind: "curves", lines: lines.filter((line) => line.points.length > 0), x: f.bytes, y: format };
  }

  /** @param {Measure | undefined} picked @param {Choices} choices @returns {(() => Child)[]} */
  figures(picked, choices) {
    const measure = [picked, ...MEASURES].find((it) => it && anyHas(this.curves, it.value));
    if (!measure) return [];
    const references = REFERENCES.filter(({ slowdown }) => anyHas(this.curves, (point) => point[slowdown]));
    const dashes = this.curves.length > 1 && references[0]?.name === "baseline" && "dashed: baseline";
    const names = this.members.filter((it) => it.curve.has_finding).map((it) => it.name);
    const which =
      this.curves.length === 1 ? "" : `: ${names.length > 2 ? f.plural(names.length, "curve") : names.join(", ")}`;
    const main = () => {
      const flag = names.length > 0 && badge(`slow${which}`, "bad");
      const thinned = this.curves.find(({ points }) => points.items.length < points.total)?.points;
      const sizes = thinned && `${f.count(thinned.items.length)} of ${f.count(thinned.total)} sizes`;
      const about = [measure.title, this.about, dashes, sizes].filter(Boolean).join(" · ");
      return choices.figure({ key: this.key, title: this.title, flag, about }, this.plot(measure), this.rows, COLUMNS);
    };
    // On a log axis of several decades, even a slowdown by half is hard to see.
    const slowdowns = references.map(({ name, slowdown }) => () => {
      const lines = this.members.map(({ curve, name, group, colour }) => ({
        name,
        group,
        colour,
        points: trace(curve, (it) => it[slowdown]),
      }));
      const caption = {
        key: this.key + name,
        title: `${this.title}, against its ${name}`,
        about: "Slowdown · 1x is no change",
      };
      return choices.figure(
        caption,
        { kind: "curves", lines, x: f.bytes, y: f.times, linear: true },
        this.rows,
        COLUMNS,
      );
    });
    const hasCurve = this.curves.some((curve) => trace(curve, measure.value).length > 1);
    return [main, ...(names.length > 0 && hasCurve ? slowdowns : [])];
  }
}

/** @type {(page: Page<Curve>, choices: Choices) => Child} */
export function curves(page, choices) {
  const { picked, buttons } = choices.pick(
    "curves",
    MEASURES.filter(({ value }) => anyHas(page.items, value)),
  );
  const families = groupBy(page.items, ({ labels }) =>
    "peer" in labels ? [without(labels, "peer", "file"), "peers"] : without(labels, ...SCALE),
  ).flatMap(([key, members]) => {
    const size = "peer" in members[0].labels ? members.length : MOST_LINES;
    const charts = Math.ceil(members.length / size);
    return Array.from({ length: charts }, (_, at) => new Family(key + at, members.slice(at * size, (at + 1) * size)));
  });
  const figures = families.flatMap((family) => family.figures(picked, choices));
  return choices.part({ title: "Collectives", hint: buttons, page, noun: "curve" }, figures);
}
