// The parts that several sections share.

/** @import { Feed, Page } from "./api.js" */
/** @import { Child, View } from "./dom.js" */
import { h } from "./dom.js";
import { count, percent, UNKNOWN } from "./format.js";

/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

/**
 * @template Row
 * @typedef {{title: string, cell: (row: Row) => Child, kind?: "number" | "wide"}} Column
 *   The first names the row. One whose cells are all empty or unknown is left out.
 */

/** @type {(text: string, tone: Tone) => View} */
export const badge = (text, tone) => h("span", { class: `badge ${tone}` }, text);

/** @type {(...children: Child[]) => View} */
export const note = (...children) => h("p", { class: "note" }, children);

/** @type {(id: string, title: string, tools: Child, ...children: Child[]) => View} */
export const section = (id, title, tools, ...children) =>
  h(
    "section",
    { key: id, id, "aria-labelledby": `${id}-title` },
    h("div", { class: "heading" }, h("h2", { id: `${id}-title`, tabindex: -1 }, title), tools),
    children,
  );

/** @type {(ratio: number | null | undefined, text?: string) => Child} */
export const meter = (ratio, text = percent(ratio)) =>
  typeof ratio === "number" && Number.isFinite(ratio)
    ? h("span", { class: "meter" }, text, h("progress", { value: ratio, "aria-hidden": "true" }))
    : text;

/** @type {(label: string, ...children: Child[]) => View} It has a tab stop, so that the arrow keys scroll it. */
export const scroller = (label, ...children) =>
  h("div", { key: label, class: "scroller", role: "group", "aria-label": label, tabindex: 0 }, children);

/** @type {<Row>(label: string, rows: Row[], columns: Column<Row>[], key?: (row: Row) => string) => View | null} */
export function table(label, rows, columns, key) {
  if (rows.length === 0) return null;
  const filled = columns
    .map((column) => ({ ...column, cells: rows.map(column.cell) }))
    .filter(({ cells }) => cells.some((cell) => cell && cell !== UNKNOWN));
  const body = rows.map((row, at) =>
    h(
      "tr",
      { key: key?.(row) },
      filled.map(({ title, kind, cells }, column) => {
        const cell = cells[at] === UNKNOWN ? h("span", { class: "note" }, UNKNOWN) : cells[at];
        return h(column ? "td" : "th", { key: title, class: kind, scope: !column && "row", "data-title": title }, cell);
      }),
    ),
  );
  const head = filled.map(({ title, kind }) => h("th", { scope: "col", class: kind }, title));
  return scroller(label, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/** @type {(label: string, onchange: (text: string) => void) => View} */
export const search = (label, onchange) =>
  h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    spellcheck: "false",
    oninput: (/** @type {{target: HTMLInputElement}} */ event) => onchange(event.target.value.trim()),
  });

/**
 * The buttons are never `disabled`, which would take the focus from one that has just reached the end.
 * @type {<Item>(noun: string, feed: Feed<Page<Item>>) => Child}
 */
export function pager(noun, feed) {
  const [{ offset, limit }, total] = [feed.answered ?? feed.query, feed.value?.total ?? 0];
  /** @type {(text: string, to: number) => View} */
  const button = (text, to) => {
    const isOff = to <= -limit || to >= total;
    const onclick = () => isOff || feed.ask({ offset: Math.max(0, to) });
    return h("button", { type: "button", "aria-label": `${text} ${noun}`, "aria-disabled": `${isOff}`, onclick }, text);
  };
  const range = `${count(offset + 1)}–${count(Math.min(total, offset + limit))} of ${count(total)}`;
  return (
    total > limit &&
    h(
      "div",
      { class: "pager" },
      button("Previous", offset - limit),
      h("span", {}, range),
      button("Next", offset + limit),
    )
  );
}

/** @type {(noun: string, shown: number, total: number, showMore: () => void) => Child} */
export const more = (noun, shown, total, showMore) =>
  shown < total &&
  h(
    "div",
    { key: `more ${noun}`, class: "pager" },
    h("button", { type: "button", onclick: showMore }, `Show more ${noun}`),
    h("span", {}, `${count(shown)} of ${count(total)}`),
  );

/** @type {(text: string, isOn: boolean, onclick: () => void, key?: string) => View} */
export const toggle = (text, isOn, onclick, key = text) =>
  h("button", { key, type: "button", class: "quiet", "aria-pressed": `${isOn}`, onclick }, text);
