// The list of experiments, and beside it the charts of the chosen one.

/** @import { Experiment, Feed, Page, Run, Summary } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Choices } from "./figures.js" */
/** @import { Column } from "./widgets.js" */
import { curves } from "./curves.js";
import { h } from "./dom.js";
import { describe, without } from "./figures.js";
import { experimentLink } from "./findings.js";
import * as f from "./format.js";
import { layouts, memory, steps, timers, training } from "./ranks.js";
import { badge, note, pager, search, section, table } from "./widgets.js";
import { windows } from "./windows.js";

/** @type {Column<Run>[]} */
const RUNS = [
  { title: "Run", kind: "wide", cell: (run) => describe(without(run.labels)) },
  { title: "State", cell: ({ state }) => badge(state, state === "failed" ? "bad" : "plain") },
  {
    title: "Cause",
    kind: "wide",
    cell: ({ cause, error }) => error ?? (cause === "silence" ? "went silent before its end" : cause && f.words(cause)),
  },
];

/** @type {(page: Page<Run>, choices: Choices) => Child} */
function unfinishedRuns({ total, items }, choices) {
  const rows = items.filter((run) => run.state !== "finished");
  // The finished ones come last, so after the first of them there are no others.
  const page = { items: rows, total: rows.length < items.length ? rows.length : total };
  const title = "Runs that failed or still run";
  const figure = () => h("figure", { class: "whole" }, table(title, rows, RUNS));
  return choices.part({ title, page, noun: "run" }, rows.length > 0 ? [figure] : []);
}

/** @type {(experiment: Experiment, choices: Choices, now: number) => Child} */
function parts(experiment, choices, now) {
  const all = [
    unfinishedRuns(experiment.runs, choices),
    training(experiment.training, choices, now),
    steps(experiment.steps, choices),
    layouts(experiment.layouts, choices),
    curves(experiment.curves, choices),
    windows(experiment.windows, choices),
    memory(experiment.memory, choices),
    timers(experiment.timers, choices),
  ];
  return all.some(Boolean)
    ? all
    : note("Nothing to draw. Its files are gone, or hold only series that have no chart here.");
}

/** @type {(list: Feed<Page<Summary>>, chosen: Feed<Experiment>, choices: Choices, now: number) => Child} */
export function experimentsSection(list, chosen, choices, now) {
  const { name: wanted } = chosen.query;
  const shown = chosen.answered?.name;
  const items = (list.value?.items ?? []).map(({ name, findings, newest }) =>
    h(
      "li",
      { key: name },
      h(
        "a",
        { href: experimentLink(name), "aria-current": name === wanted && "true" },
        h("span", {}, name),
        findings > 0 && h("span", { class: "badge bad", title: f.plural(findings, "finding") }, f.count(findings)),
        h("span", { class: "note" }, f.ago(newest, now)),
      ),
    ),
  );
  const picker = h(
    "div",
    { class: "card stack picker" },
    search("Search experiments", (q) => list.ask({ q, offset: 0 })),
    items.length > 0 ? h("ul", {}, items) : h("p", { class: "empty" }, "No experiment matches."),
    pager("experiments", list),
  );
  const charts = h(
    "div",
    { id: "experiment", class: "card stack", "aria-busy": `${shown !== wanted}` },
    h("h3", { id: "experiment-title", tabindex: -1 }, shown ?? wanted),
    chosen.value && h("div", { key: shown, class: "stack" }, parts(chosen.value, choices, now)),
  );
  return section("experiments", "Experiments", null, h("div", { class: "split" }, picker, charts));
}
