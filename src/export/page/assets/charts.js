// The <data-chart> element, which draws its `plot` with Chart.js once it is near the screen.

/** @import { Chart as ChartType, ChartConfiguration, ChartDataset, Scale, TooltipItem } from "chart.js" */
/** @import { Format, Reading } from "./format.js" */
import { bytes } from "./format.js";

/**
 * @typedef {number | "bad" | "muted" | "faint"} Colour An index into the style sheet's series, or one of its names.
 * @typedef {{name: string, colour: Colour, values: Reading[]}} BarSeries
 * @typedef {object} Bars
 * @property {"bars"} kind
 * @property {string[]} labels
 * @property {BarSeries[]} series
 * @property {Format} format
 * @property {boolean} [stacked]
 * @property {boolean} [horizontal] Such bars have their value written beside them.
 * @property {string} [axis] What the labels are.
 * @property {(string | null)[]} [flags] A word of warning above a bar.
 * @typedef {{name: string, group: string, colour: Colour, dashed?: boolean, points: {x: number, y: number}[]}} Line
 *   The lines of a group share an entry in the legend.
 * @typedef {{kind: "curves", lines: Line[], x: Format, y: Format, linear?: boolean}} Curves
 *   Over message size, on log axes unless the values are `linear`.
 * @typedef {Bars | Curves} Plot
 */

const MOST_TOOLTIP_LINES = 12;

const { Chart } = /** @type {{Chart: typeof ChartType}} */ (/** @type {unknown} */ (globalThis));

/** @param {Colour | "text" | "line"} name */
function colour(name) {
  const style = getComputedStyle(document.documentElement);
  if (typeof name === "string") return style.getPropertyValue(`--${name}`);
  const series = style.getPropertyValue("--series").split(" ");
  return series[name % series.length] ?? "";
}

/** @type {(text: string, most: number) => string} The end of a name tells it apart as often as the start. */
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most / 2 - 1)}…${text.slice(-most / 2)}` : text);

/** @type {(chart: ChartType, plot: Bars) => void} */
function annotate(chart, { labels, series, format, horizontal, flags }) {
  const { ctx, chartArea } = chart;
  const metas = chart.getSortedVisibleDatasetMetas();
  ctx.save();
  ctx.font = `${horizontal ? "" : "bold "}12px ${Chart.defaults.font.family}`;
  ctx.textBaseline = horizontal ? "middle" : "bottom";
  ctx.textAlign = horizontal ? "left" : "center";
  ctx.fillStyle = ctx.strokeStyle = colour(horizontal ? "text" : "bad");
  ctx.lineWidth = 2;
  let takenUpTo = -Infinity;
  labels.forEach((_, at) => {
    if (horizontal) {
      for (const meta of metas) {
        const [bar, value] = [meta.data[at], series[meta.index]?.values[at]];
        if (bar) ctx.fillText(format(value), (typeof value === "number" ? bar.x : chartArea.left) + 5, bar.y);
      }
      return;
    }
    const [flag, first] = [flags?.[at], metas[0]?.data[at]];
    if (!flag || !first) return;
    const top = Math.min(...metas.map((meta) => meta.data[at]?.y || chartArea.bottom));
    const width = Number(first.getProps(["width"]).width) + 3;
    ctx.strokeRect(first.x - width / 2, top - 1, width, chartArea.bottom - top + 1);
    ctx.fillText("▼", first.x, top - 2);
    const half = ctx.measureText(flag).width / 2 + 3;
    const middle = Math.min(Math.max(first.x, chartArea.left + half), chart.width - half);
    if (middle - half < takenUpTo) return;
    ctx.fillText(flag, middle, top - 13);
    takenUpTo = middle + half;
  });
  ctx.restore();
}

/** @param {number} highest Ticks that are round in GiB are not round in bytes. */
const binaryStep = (highest) => 2 ** Math.ceil(Math.log2(Math.max(highest, 6) / 6));

/** @param {Format} format @param {number} [stepSize] */
const valueAxis = (format, stepSize) => ({
  beginAtZero: true,
  grid: { color: colour("line") },
  border: { display: false },
  ticks: {
    color: colour("faint"),
    stepSize,
    maxTicksLimit: 8,
    maxRotation: 0,
    callback: (/** @type {unknown} */ value) => format(Number(value)),
  },
});

/** @param {Plot} plot The legend's entry for each series. */
const groups = (plot) => (plot.kind === "bars" ? plot.series.map((it) => it.name) : plot.lines.map((it) => it.group));

/** @type {(plot: Bars) => Pick<ChartConfiguration, "data" | "options">} */
function bars({ labels, series, format, stacked = false, horizontal = false, axis, flags }) {
  const highest = Math.max(...series.flatMap((it) => it.values.map((value) => value ?? 0)));
  const values = {
    ...valueAxis(format, format === bytes ? binaryStep(highest) : undefined),
    stacked,
    display: !horizontal,
  };
  const names = {
    stacked,
    grid: { display: false },
    border: { color: colour("muted") },
    title: { display: Boolean(axis) && !horizontal, text: axis ?? "", color: colour("faint"), padding: 0 },
    // Chart.js would give the names at most half the width, and cut off their start.
    afterFit: (/** @type {Scale} */ scale) => {
      if (!horizontal) return;
      scale.ctx.font = `12px ${Chart.defaults.font.family}`;
      scale.width = 14 + Math.max(...labels.map((label) => scale.ctx.measureText(clipped(label, 28)).width));
    },
    ticks: {
      color: colour(horizontal ? "text" : "faint"),
      autoSkip: !horizontal,
      autoSkipPadding: 8,
      maxRotation: 0,
      callback: (/** @type {unknown} */ at) => clipped(labels[Number(at)] ?? "", 28),
    },
  };
  const datasets = series.map((it) => ({
    label: it.name,
    data: it.values.map((value) => value ?? null),
    backgroundColor: colour(it.colour),
    // Upright bars overlap, the first in front.
    grouped: horizontal || stacked,
    maxBarThickness: 56,
    categoryPercentage: 0.9,
  }));
  return {
    data: { labels, datasets },
    options: {
      indexAxis: horizontal ? "y" : "x",
      scales: horizontal ? { x: values, y: names } : { x: names, y: values },
      layout: { padding: { top: flags ? 26 : 0, right: horizontal ? 70 : 0 } },
      interaction: { mode: "index", intersect: false, axis: horizontal ? "y" : "x" },
      plugins: {
        tooltip: {
          callbacks: {
            title: ([item]) => [axis, item?.label].filter(Boolean).join(" "),
            label: (item) => `${item.dataset.label}: ${format(series[item.datasetIndex]?.values[item.dataIndex])}`,
          },
        },
      },
    },
  };
}

/** @type {(scale: Scale, base: number, most: number) => void} Round ticks: powers of the base, or 1, 2 and 5. */
function logTicks(scale, base, most) {
  const [low, high] = [Math.log(scale.min) / Math.log(base), Math.log(scale.max) / Math.log(base)];
  const step = [1, 2, 5, 10, 20].find((it) => (high - low) / it < most) ?? 50;
  const values = [];
  for (let power = Math.floor(low / step) * step; power <= high + 1e-9; power += step) {
    values.push(...(base === 10 && high - low < 2.8 ? [1, 2, 5] : [1]).map((factor) => factor * base ** power));
  }
  const inside = values.filter((value) => value >= scale.min * 0.999 && value <= scale.max * 1.001);
  scale.ticks = (inside.length > 1 ? inside : [scale.min, scale.max]).map((value) => ({ value }));
}

/** @type {(plot: Curves) => Pick<ChartConfiguration, "data" | "options">} */
function curves({ lines, x, y, linear }) {
  /** @type {(format: Format, base: number, title: string) => object} */
  const axis = (format, base, title) => ({
    type: "logarithmic",
    bounds: "data",
    grid: { color: colour("line") },
    border: { display: false },
    title: { display: title !== "", text: title, color: colour("faint"), padding: 0 },
    afterDataLimits: (/** @type {Scale} */ scale) => {
      scale.min /= 1.15;
      scale.max *= 1.15;
    },
    afterBuildTicks: (/** @type {Scale} */ scale) => logTicks(scale, base, base === 2 ? scale.chart.width / 75 : 8),
    ticks: { color: colour("faint"), maxRotation: 0, callback: format },
  });
  /** @type {ChartDataset[]} */
  const datasets = lines.map((line) => ({
    label: line.name,
    data: line.points.map((point) => ({ ...point })),
    borderColor: colour(line.colour),
    backgroundColor: line.dashed ? "transparent" : colour(line.colour),
    borderWidth: line.dashed ? 1.5 : 2,
    borderDash: line.dashed ? [5, 4] : [],
    pointRadius: line.dashed && line.points.length > 1 ? 0 : 2,
  }));
  /** @param {TooltipItem<"line">} item */
  const label = (item) => `${item.dataset.label}: ${y(item.parsed.y)}`;
  return {
    data: { datasets },
    options: {
      scales: { x: axis(x, 2, "Message size"), y: linear ? valueAxis(y) : axis(y, 10, "") },
      interaction: { mode: "nearest", intersect: false, axis: "x" },
      plugins: {
        tooltip: {
          filter: (_, at) => at < MOST_TOOLTIP_LINES,
          callbacks: { title: ([item]) => x(item?.parsed.x), label },
        },
      },
    },
  };
}

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) if (target instanceof DataChart) target.setNear(isIntersecting);
  },
  { rootMargin: "400px" },
);

export class DataChart extends HTMLElement {
  /** @type {Plot | undefined} */ #plot;
  /** @type {ChartType | undefined} */ #chart;
  /** @type {Set<string>} The series that were switched off in the legend. */ #hidden = new Set();
  #drawn = "";
  #isNear = false;

  /** @param {Plot} plot */
  set plot(plot) {
    this.#plot = plot;
    const rows = plot.kind === "bars" && plot.horizontal ? plot.labels.length * plot.series.length : 0;
    const entries = new Set(groups(plot)).size;
    this.style.height = `${(rows ? 8 + 23 * rows : 230) + (entries > 1 ? 16 + 7 * entries : 0)}px`;
    this.draw();
  }

  /** @param {boolean} isNear */
  setNear(isNear) {
    this.#isNear = isNear;
    this.draw();
  }

  connectedCallback() {
    watcher.observe(this);
  }

  disconnectedCallback() {
    watcher.unobserve(this);
    this.#chart?.destroy();
    this.replaceChildren();
    [this.#chart, this.#drawn, this.#isNear] = [undefined, "", false];
  }

  draw() {
    const plot = this.#plot;
    if (!plot || !this.#isNear) return;
    const wanted = JSON.stringify([plot, dark.matches]);
    if (wanted === this.#drawn) return;
    this.#drawn = wanted;

    Chart.defaults.font.family = getComputedStyle(this).fontFamily;
    const { data, options = {} } = plot.kind === "bars" ? bars(plot) : curves(plot);
    const entries = groups(plot);
    for (const [at, dataset] of data.datasets.entries()) dataset.hidden = this.#hidden.has(entries[at] ?? "");
    Object.assign(options, { animation: false, maintainAspectRatio: false });
    options.plugins = {
      ...options.plugins,
      legend: {
        display: new Set(entries).size > 1,
        position: "bottom",
        labels: {
          boxWidth: 12,
          boxHeight: 10,
          color: colour("text"),
          generateLabels: (chart) =>
            Chart.defaults.plugins.legend.labels
              .generateLabels(chart)
              .filter(({ datasetIndex = 0 }) => entries.indexOf(entries[datasetIndex] ?? "") === datasetIndex)
              .map((item) => ({ ...item, text: clipped(entries[item.datasetIndex ?? 0] ?? "", 48) })),
        },
        onClick: (_, { datasetIndex = 0 }) => {
          const entry = entries[datasetIndex] ?? "";
          if (!this.#hidden.delete(entry)) this.#hidden.add(entry);
          this.#drawn = "";
          this.draw();
        },
      },
    };
    if (this.#chart) {
      Object.assign(this.#chart, { data, options }).update();
      return;
    }
    /** @param {ChartType} chart */
    const afterDatasetsDraw = (chart) => void (this.#plot?.kind === "bars" && annotate(chart, this.#plot));
    this.#chart = new Chart(this.appendChild(document.createElement("canvas")), {
      type: plot.kind === "bars" ? "bar" : "line",
      data,
      options,
      plugins: [{ id: "annotate", afterDatasetsDraw }],
    });
  }
}

const dark = matchMedia("(prefers-color-scheme: dark)");
dark.addEventListener("change", () => {
  for (const chart of document.querySelectorAll("data-chart")) if (chart instanceof DataChart) chart.draw();
});
customElements.define("data-chart", DataChart);
