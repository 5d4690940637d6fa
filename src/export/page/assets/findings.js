// What is wrong, in plain words; or how to begin, if there is nothing to judge.

/** @import { Feed, Finding, Host, Status } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Column } from "./widgets.js" */
import { MOST_ITEMS } from "./api.js";
import { h } from "./dom.js";
import { fileTotal, watchedPaths } from "./files.js";
import * as f from "./format.js";
import { badge, more, note, section, table } from "./widgets.js";

/** These cast doubt on the telemetry; the others are about the job or the fabric. */
const DOUBTS = ["dropout", "clock_missing", "short_window"];

/** @param {string} name */
export const experimentLink = (name) => `#${new URLSearchParams({ experiment: name })}`;

/** @type {(finding: Finding, now: number) => Child} */
function item({ kind, message, labels, time }, now) {
  const { experiment, file } = labels;
  const place = experiment !== undefined && h("a", { href: experimentLink(experiment) }, experiment);
  return h(
    "li",
    { key: JSON.stringify([kind, labels]) },
    h("div", {}, badge(f.words(kind), DOUBTS.includes(kind) ? "warn" : "bad")),
    h(
      "div",
      {},
      h("p", {}, message),
      note(place, file && ` / ${file}`, place && " · ", h("span", { title: f.date(time) }, f.ago(time, now))),
    ),
  );
}

/** @type {Column<Host>[]} */
const HOSTS = [
  { title: "Node", cell: (host) => host.node },
  { title: "Runs", kind: "number", cell: (host) => f.count(host.tested) },
  { title: "Slow", kind: "number", cell: (host) => f.count(host.slow) },
  { title: "Failed", kind: "number", cell: (host) => f.count(host.failed) },
];

/** @param {Status} status */
function suspects({ tested_hosts, suspects: { total, items } }) {
  const summary = `${f.plural(total, "node")} in slow or failed peer runs, of ${f.count(tested_hosts)} tested`;
  const rest = items.length < total && note(`The worst ${f.count(items.length)} are listed.`);
  return total > 0 && h("details", {}, h("summary", {}, summary), table(summary, items, HOSTS), rest);
}

/** @param {Status} status */
function welcome(status) {
  const [files, paths] = [fileTotal(status), watchedPaths(status)];
  const unusable = [
    `${f.plural(files, "file")} found, but none gives a result. `,
    h("a", { href: "#files" }, "See why"),
    ".",
  ];
  const advice =
    paths.length + files > 0
      ? h("p", {}, files > 0 ? unusable : ["No file was found in ", h("code", {}, paths.join(", ")), "."])
      : [
          h("p", {}, "No path is watched. Name the folders where your jobs and benchmarks write their results:"),
          h("pre", {}, "rankwatch serve /path/to/results"),
        ];
  return h(
    "div",
    { key: "welcome", class: "card stack" },
    h("h3", {}, "No results yet"),
    advice,
    note(
      "Files are known by their content: step traces, memory peaks, training logs, nccl-tests, OSU, IMB, ",
      "telemetry windows and more. New ones show here as they are written.",
    ),
  );
}

/** @type {(status: Status, feed: Feed<Status>) => Child} */
export function findingsSection(status, feed) {
  const { total, items } = status.findings;
  const served = status.file_counts.served ?? 0;
  if (total === 0) {
    const clean = h(
      "p",
      { class: "card" },
      badge("none", "good"),
      ` Nothing stands out in ${f.plural(served, "served file")}.`,
    );
    return section("findings", "Findings", null, served > 0 ? clean : welcome(status));
  }
  return section(
    "findings",
    "Findings",
    total > 1 && note("The gravest come first."),
    h(
      "ul",
      { class: "card findings" },
      items.map((finding) => item(finding, status.time)),
    ),
    h(
      "div",
      { class: "below" },
      items.length < MOST_ITEMS
        ? more("findings", items.length, total, () => feed.ask({ limit: items.length + 25 }))
        : note(`The gravest ${f.count(MOST_ITEMS)} of ${f.count(total)}. For all, run rankwatch check --json.`),
      suspects(status),
    ),
  );
}
