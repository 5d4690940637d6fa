// The charts of a training job: its progress, and its steps, layouts, memory and timers.

/** @import { ByRank, Layout, Memory, Page, Steps, Timer, Training } from "./api.js" */
/** @import { Bars, BarSeries } from "./charts.js" */
/** @import { Child } from "./dom.js" */
/** @import { Choices } from "./figures.js" */
/** @import { Column } from "./widgets.js" */
import { h } from "./dom.js";
import { column, describe, groupBy, isKnown, without } from "./figures.js";
import * as f from "./format.js";
import { badge, note } from "./widgets.js";

/** @param {{rank: f.Reading}} row */
const rankName = ({ rank }) => `${rank ?? f.UNKNOWN}`;

/** @type {Column<{rank: f.Reading}>} */
const RANK = { title: "Rank", cell: rankName };

/** @type {(part: string, group: ByRank<never>, name: string, worst: string) => Parameters<Choices["figure"]>[0]} */
function caption(part, { labels, ranks }, name, worst) {
  const cut = ranks.total > ranks.items.length && `the ${ranks.items.length} ${worst} of ${f.count(ranks.total)} ranks`;
  const rest = describe(without(labels, name));
  const about = [labels[name] && rest, cut].filter(Boolean).join(" · ");
  return { key: JSON.stringify([part, labels]), title: labels[name] ?? (rest || "All ranks"), about };
}

/** @type {(rows: {rank: f.Reading}[], format: f.Format, series: BarSeries[]) => Bars} */
const byRank = (rows, format, series) => ({
  kind: "bars",
  axis: "Rank",
  labels: rows.map(rankName),
  format,
  series: series.filter(({ values }) => values.some(isKnown)),
});

/** @type {(group: Steps, choices: Choices) => Child} */
function stepFigure(group, choices) {
  const rows = group.ranks.items;
  const unexplained = rows.map(({ step, compute, exposed_communication, idle }) => {
    const phases = [compute, exposed_communication, idle].filter(isKnown);
    return isKnown(step) && phases.length < 3
      ? Math.max(
          0,
          phases.reduce((rest, phase) => rest - phase, step),
        )
      : null;
  });
  const plot = byRank(rows, f.seconds, [
    { name: "Compute", colour: 0, values: rows.map((row) => row.compute) },
    { name: "Exposed communication", colour: 1, values: rows.map((row) => row.exposed_communication) },
    { name: "Idle", colour: "muted", values: rows.map((row) => row.idle) },
    { name: "Not stated", colour: 3, values: unexplained },
  ]);
  const { straggler } = group;
  const flags = rows.map(({ rank }) => (isKnown(rank) && rank === straggler ? `rank ${rank}` : null));
  const flag = isKnown(straggler) && badge(`rank ${straggler} holds it back`, "bad");
  return choices.figure(
    { ...caption("steps", group, "config", "worst"), flag },
    { ...plot, stacked: true, flags },
    rows,
    [
      RANK,
      column("Stage", f.count, "stage"),
      column("Step", f.seconds, "step"),
      column("Compute", f.seconds, "compute"),
      column("Exposed", f.seconds, "exposed_communication"),
      column("Idle", f.seconds, "idle"),
      column("Straggler score", (score) => f.number(score && Number(score.toFixed(2))), "score"),
    ],
  );
}

/** @type {(page: Page<Steps>, choices: Choices) => Child} */
export function steps(page, choices) {
  const hint = note("A straggler waits least in communication: the others wait for it.");
  const figures = page.items.map((group) => () => stepFigure(group, choices));
  return choices.part({ title: "Step of each rank", hint, page, noun: "step", first: 2 }, figures);
}

/** @type {(page: Page<Layout>, choices: Choices) => Child} */
export function layouts(page, choices) {
  const rows = page.items;
  /** @type {Column<Layout>[]} */
  const columns = [
    { title: "Layout", cell: (row) => row.config },
    column("Step", f.seconds, "step_seconds"),
    column("Peak memory", f.bytes, "memory_peak_bytes"),
  ];
  /** @type {(title: string, format: f.Format, series: BarSeries) => (() => Child)[]} */
  const figure = (title, format, series) => {
    /** @type {Bars} */
    const plot = { kind: "bars", horizontal: true, labels: rows.map((row) => row.config), format, series: [series] };
    return series.values.some(isKnown) ? [() => choices.figure({ key: title, title }, plot, rows, columns)] : [];
  };
  const hint = rows.length > 1 && note(`The ${isKnown(rows[0]?.step_seconds) ? "fastest" : "smallest"} comes first.`);
  return choices.part({ title: "Layouts", hint, page, noun: "layout" }, [
    ...figure("Step time", f.seconds, { name: "Step", colour: 0, values: rows.map((row) => row.step_seconds) }),
    ...figure("Peak memory of the fullest rank", f.bytes, {
      name: "Peak",
      colour: 2,
      values: rows.map((row) => row.memory_peak_bytes),
    }),
  ]);
}

/** @type {(page: Page<Memory>, choices: Choices) => Child} */
export function memory(page, choices) {
  const figures = page.items.map((group) => () => {
    const rows = group.ranks.items;
    const plot = byRank(rows, f.bytes, [
      { name: "Allocated", colour: 2, values: rows.map((row) => row.allocated_bytes) },
      { name: "Reserved", colour: "muted", values: rows.map((row) => row.reserved_bytes) },
    ]);
    const columns = [
      RANK,
      column("Allocated", f.bytes, "allocated_bytes"),
      column("Reserved", f.bytes, "reserved_bytes"),
    ];
    const flag = plot.series.length === 1 && plot.series[0]?.name.toLowerCase();
    return choices.figure({ ...caption("memory", group, "config", "fullest"), flag }, plot, rows, columns);
  });
  return choices.part({ title: "Peak memory of each rank", page, noun: "memory chart", first: 2 }, figures);
}

const TIMER_COLUMNS = [
  column("Least", f.seconds, "min"),
  column("Mean", f.seconds, "avg"),
  column("Most", f.seconds, "max"),
  column("Last", f.seconds, "last"),
];

/** @type {(rows: Timer["ranks"]["items"]) => BarSeries[]} */
function timerSeries(rows) {
  /** @type {BarSeries[]} */
  const series = [
    { name: "Mean", colour: 0, values: rows.map((row) => row.avg) },
    { name: "Last", colour: 0, values: rows.map((row) => row.last) },
    { name: "Least", colour: 0, values: rows.map((row) => row.min) },
  ];
  const usual = series.filter(({ values }) => values.some(isKnown)).slice(0, 1);
  const most = rows.map((row) => row.max);
  return most.some(isKnown) ? [...usual, { name: "Most", colour: "muted", values: most }] : usual;
}

/** @type {(page: Page<Timer>, choices: Choices) => Child} */
export function timers(page, choices) {
  const spread = page.items
    .filter(({ ranks }) => ranks.total > 1)
    .map((group) => () => {
      const rows = group.ranks.items;
      const plot = byRank(rows, f.seconds, timerSeries(rows));
      return choices.figure(caption("timer", group, "timer", "slowest"), plot, rows, [RANK, ...TIMER_COLUMNS]);
    });
  // With one value each, a file's timers are compared with each other.
  const single = page.items.flatMap(({ labels, ranks }) =>
    ranks.total === 1 ? ranks.items.map((row) => ({ ...row, labels })) : [],
  );
  const together = groupBy(single, ({ labels, rank }) => [without(labels, "timer"), rank]).map(([key, rows]) => () => {
    const [{ labels, rank }] = rows;
    /** @param {typeof rows[0]} row */
    const name = (row) => row.labels.timer ?? "";
    /** @type {Bars} */
    const plot = {
      kind: "bars",
      horizontal: true,
      labels: rows.map(name),
      format: f.seconds,
      series: timerSeries(rows),
    };
    const title = isKnown(rank) ? `Rank ${rank}` : "Across ranks";
    const about = describe(without(labels, "timer"));
    return choices.figure({ key, title, about }, plot, rows, [{ title: "Timer", cell: name }, ...TIMER_COLUMNS]);
  });
  return choices.part({ title: "Timers", page, noun: "timer" }, [...spread, ...together]);
}

const PACE = [
  column("Step", f.seconds, "step"),
  column("Loss", f.number, "loss"),
  column("Tokens/s a device", f.number, "tokens_per_second"),
  column("Compute a device", f.flops, "flops_per_second"),
  column("MFU", f.percent, "mfu"),
];

/** @type {(group: Training, choices: Choices, now: number) => Child} */
function progress(group, choices, now) {
  const rows = group.ranks.items;
  const [lead] = rows.toSorted(
    (a, b) => (b.iteration ?? 0) - (a.iteration ?? 0) || +isKnown(b.loss) - +isKnown(a.loss),
  );
  if (!lead) return null;
  const { key, title, about } = caption("training", group, "file", "slowest");
  const { iteration, target, time } = lead;
  const facts = [
    ["Iteration", f.count(iteration) + (isKnown(target) ? ` of ${f.count(target)}` : "")],
    ...PACE.map(({ title, cell }) => [title, cell(lead)]),
    ["Last line", f.ago(time, now)],
  ].filter(([, value]) => value !== f.UNKNOWN);
  const source = [rows.length > 1 && `rank ${rankName(lead)}`, about].filter(Boolean).join(" · ");
  return h(
    "figure",
    { key, class: "whole" },
    h("figcaption", {}, h("strong", {}, title), source && note(source)),
    isKnown(iteration) && target ? h("progress", { value: iteration / target, "aria-label": "Iterations done" }) : null,
    h(
      "dl",
      { class: "facts" },
      facts.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
    ),
    rows.length > 1 && choices.numbers(key, title, rows, [RANK, column("Iteration", f.count, "iteration"), ...PACE]),
  );
}

/** @type {(page: Page<Training>, choices: Choices, now: number) => Child} */
export const training = (page, choices, now) =>
  choices.part(
    { title: "Training", page, noun: "log" },
    page.items.map((group) => () => progress(group, choices, now)),
  );
