// Every file that was found, and what became of it.

/** @import { Feed, FileReport, Page, Status } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Column, Tone } from "./widgets.js" */
import { h } from "./dom.js";
import * as f from "./format.js";
import { badge, note, pager, search, section, table, toggle } from "./widgets.js";

/** @type {Record<string, {tone: Tone, why?: string}>} `why` stands in where the server has no remark. */
const STATES = {
  faulty: { tone: "bad" },
  over_series_limit: { tone: "warn" },
  not_ready: { tone: "warn", why: "still being written or read" },
  served: { tone: "good" },
  empty: { tone: "plain" },
  superseded: { tone: "plain" },
  baseline: { tone: "plain", why: "newer runs are compared with it" },
  side_file: { tone: "plain", why: "describes the files beside it" },
  too_old: { tone: "plain" },
  unrecognised: { tone: "plain", why: "no known format" },
  binary: { tone: "plain", why: "not text, so not read" },
};

const REMARKS_SHOWN = 3;

/** @param {FileReport} file */
function remarks({ remarks, state }) {
  if (remarks.length === 0) return STATES[state]?.why && note(STATES[state].why);
  const lines = remarks.map((remark) => h("p", {}, remark));
  const rest = lines.splice(REMARKS_SHOWN);
  return [lines, rest.length > 0 && h("details", {}, h("summary", {}, `${rest.length} more`), rest)];
}

/** @param {FileReport} file */
function path({ path }) {
  const cut = path.lastIndexOf("/") + 1;
  return [h("span", { class: "note" }, path.slice(0, cut)), path.slice(cut)];
}

/** @type {Column<FileReport>[]} */
const COLUMNS = [
  { title: "File", kind: "wide", cell: path },
  { title: "State", cell: (file) => badge(f.words(file.state), STATES[file.state]?.tone ?? "plain") },
  { title: "Format", cell: (file) => file.format },
  { title: "Rows", kind: "number", cell: (file) => file.format && f.count(file.rows) },
  { title: "Left out", kind: "number", cell: (it) => it.rejected_rows > 0 && badge(f.count(it.rejected_rows), "warn") },
  { title: "Remarks", kind: "wide", cell: remarks },
];

/** The threshold of the alert on a stale scan. */
const STALE_SCAN_SECONDS = 300;

/** @param {Status} status */
const scans = ({ live }) => live.filter(({ name }) => name === "rankwatch_last_scan_timestamp_seconds");

/** @param {Status} status */
export const watchedPaths = (status) => scans(status).flatMap(({ labels }) => labels.root ?? []);

/** What keeps results from being seen, so that a hung mount does not look healthy. @param {Status} status */
export const blindSpots = (status) => [
  ...scans(status)
    .filter(({ value }) => status.time - (value ?? 0) > STALE_SCAN_SECONDS)
    .map(
      ({ labels, value }) =>
        `${labels.root} was ${value ? `last listed ${f.ago(value, status.time)}` : "never listed"}: it may hang.`,
    ),
  ...status.live
    .filter(({ name, value }) => name === "rankwatch_windows_folder_up" && value === 0)
    .map(() => "The --windows folder cannot be read or written. The log has the cause."),
];

/** @param {Status} status */
export const fileTotal = (status) => Object.values(status.file_counts).reduce((sum, count) => sum + count, 0);

/** @type {(status: Status, files: Feed<Page<FileReport>>) => Child} */
export function filesSection(status, files) {
  const { state: chosen = "" } = files.query;
  /** @type {(state: string, text: string) => Child} */
  const filter = (state, text) => toggle(text, state === chosen, () => files.ask({ state, offset: 0 }), state);
  const states = [...new Set([...Object.keys(STATES), ...Object.keys(status.file_counts)])];
  const filters = states
    .filter((state) => status.file_counts[state] || state === chosen)
    .map((state) => filter(state, `${f.count(status.file_counts[state] ?? 0)} ${f.words(state)}`));
  if (fileTotal(status) === 0) return section("files", "Files", null, note("None was found."));
  const page = files.value;
  return section(
    "files",
    "Files",
    note("Those that need attention come first."),
    h(
      "div",
      { class: "card" },
      h(
        "div",
        { class: "tools" },
        search("Search files", (q) => files.ask({ q, offset: 0 })),
        filter("", `All ${f.count(fileTotal(status))}`),
        filters,
      ),
      pager("files", files),
      page &&
        (table("Files", page.items, COLUMNS, (file) => file.path) ?? h("p", { class: "empty" }, "No file matches.")),
    ),
  );
}
