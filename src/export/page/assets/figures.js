// What the parts of an experiment share: figures with their numbers, and the reader's choices.

/** @import { Experiment, Feed, Labels, Page } from "./api.js" */
/** @import { Plot } from "./charts.js" */
/** @import { Child } from "./dom.js" */
/** @import { Column } from "./widgets.js" */
import { MOST_ITEMS } from "./api.js";
import { h } from "./dom.js";
import * as f from "./format.js";
import { note, table, toggle } from "./widgets.js";

export const GROUPS_AT_ONCE = 64;
const MORE_FIGURES = 8;

/** What the reader has opened and picked in one experiment. */
export class Choices {
  /** @type {Map<string, number>} */ #extraFigures = new Map();
  /** @type {Map<string, string>} */ #picks = new Map();
  /** @type {Set<string>} */ #openTables = new Set();
  #feed;

  /** @param {Feed<Experiment>} feed */
  constructor(feed) {
    this.#feed = feed;
  }

  /**
   * A heading over its first figures, and a button for more. Only those shown are built.
   * @param {{title: string, hint?: Child, page: Page<unknown>, noun: string, first?: number}} part
   * @param {(() => Child)[]} figures
   */
  part({ title, hint, page, noun, first = 4 }, figures) {
    if (figures.length === 0) return null;
    const extra = this.#extraFigures.get(title) ?? 0;
    const { limit } = this.#feed.query;
    const unsent = page.total - page.items.length;
    const unshown = Math.max(0, figures.length - first - extra);
    const onclick = () => {
      this.#extraFigures.set(title, extra + MORE_FIGURES);
      if (unsent > 0 && unshown <= MORE_FIGURES) void this.#feed.ask({ limit: Math.min(2 * limit, MOST_ITEMS) });
      this.#feed.onchange();
    };
    const hasMore = unshown > 0 || (unsent > 0 && limit < MOST_ITEMS);
    const button = hasMore && h("button", { type: "button", onclick }, `Show more ${noun}s`);
    const rest = `${unsent > 0 ? `${f.count(page.items.length)} loaded, ` : ""}${f.count(page.total)} in all`;
    return h(
      "div",
      { key: title, class: "part" },
      h("div", { class: "heading" }, h("h4", {}, title), hint),
      h(
        "div",
        { class: "figures" },
        figures.slice(0, first + extra).map((figure) => figure()),
      ),
      unshown + unsent > 0 && h("div", { class: "pager" }, button, h("span", {}, rest)),
    );
  }

  /**
   * The option in force, and the buttons that change it.
   * @template {{title: string}} Option
   * @param {string} name @param {Option[]} options
   */
  pick(name, options) {
    const picked = options.find(({ title }) => title === this.#picks.get(name)) ?? options[0];
    const buttons = options.map(({ title }) =>
      toggle(title, title === picked?.title, () => {
        this.#picks.set(name, title);
        this.#feed.onchange();
      }),
    );
    return { picked, buttons: options.length > 1 && h("div", { class: "tools" }, buttons) };
  }

  /**
   * A table that is built when it is opened. It is how a chart is read without a mouse, or without sight.
   * @template Row
   * @param {string} key @param {string} label @param {Row[]} rows @param {Column<Row>[]} columns
   */
  numbers(key, label, rows, columns) {
    /** @param {{target: HTMLDetailsElement}} event */
    const ontoggle = ({ target }) => {
      if (target.open) this.#openTables.add(key);
      else this.#openTables.delete(key);
      this.#feed.onchange();
    };
    const isOpen = this.#openTables.has(key);
    const summary = h("summary", { "aria-label": `Numbers: ${label}` }, "Numbers");
    return h("details", { ontoggle, open: isOpen }, summary, isOpen && table(label, rows, columns));
  }

  /**
   * @template Row
   * @param {{key: string, title: string, flag?: Child, about?: string}} caption
   * @param {Plot} plot @param {Row[]} rows @param {Column<Row>[]} columns
   */
  figure({ key, title, flag, about }, plot, rows, columns) {
    return h(
      "figure",
      { key },
      h("figcaption", {}, h("strong", {}, title), flag && [" ", flag], about && note(about)),
      h("data-chart", { key: plot.kind, role: "img", "aria-label": `Chart: ${title}`, ".plot": plot }),
      this.numbers(key, title, rows, columns),
    );
  }
}

/** @type {(labels: Labels, ...names: string[]) => Labels} */
export const without = (labels, ...names) =>
  Object.fromEntries(Object.entries(labels).filter(([name]) => name !== "experiment" && !names.includes(name)));

/** The values of these explain themselves. */
const PLAIN = ["tool", "collective", "config", "timer", "peer", "file", "datatype", "op", "gpu_model"];

/** @type {Record<string, number>} */
const ORDER = { tool: -4, collective: -3, ranks: -2, nodes: -1, gpu_model: 1, file: 2 };

/** @param {Labels} labels */
export const describe = (labels) =>
  Object.entries(labels)
    .sort(([a], [b]) => (ORDER[a] ?? 0) - (ORDER[b] ?? 0))
    .map(([name, value]) => {
      if (name === "ranks" || name === "nodes" || name === "groups") return f.plural(Number(value), name.slice(0, -1));
      if (name === "placement") return f.words(value);
      return PLAIN.includes(name) ? value : `${name} ${value}`;
    })
    .join(", ");

/** @type {<Item>(items: Item[], key: (item: Item) => unknown) => [string, [Item, ...Item[]]][]} In their order. */
export function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = JSON.stringify(key(item));
    if (groups.has(name)) groups.get(name).push(item);
    else groups.set(name, [item]);
  }
  return [...groups];
}

/** @type {<Name extends string>(title: string, format: f.Format, name: Name) => Column<Record<Name, f.Reading>>} */
export const column = (title, format, name) => ({ title, kind: "number", cell: (row) => format(row[name]) });

/** @param {unknown} value @returns {value is number} */
export const isKnown = (value) => typeof value === "number";
