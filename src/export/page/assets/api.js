// What the server sends, and the asking for it. Times are in seconds.

/** @import { Reading } from "./format.js" */

/**
 * @template Item
 * @typedef {{total: number, items: Item[]}} Page
 */

/**
 * @typedef {Record<string, string>} Labels
 * @typedef {{name: string, labels: Labels, value: Reading}} Sample
 * @typedef {{kind: string, message: string, labels: Labels, time: number}} Finding
 * @typedef {{node: string, tested: number, slow: number, failed: number}} Host
 * @typedef {{version: string, time: number, file_counts: Record<string, number>, findings: Page<Finding>,
 *   tested_hosts: number, suspects: Page<Host>, live: Sample[]}} Status
 * @typedef {{path: string, state: string, format: string | null, rows: Reading, rejected_rows: number,
 *   remarks: string[]}} FileReport
 * @typedef {{name: string, findings: number, newest: Reading}} Summary
 */

/**
 * @template {string} Name
 * @typedef {{labels: Labels, ranks: Page<Record<"rank" | Name, Reading>>}} ByRank
 */

/**
 * @typedef {ByRank<"stage" | "step" | "compute" | "exposed_communication" | "idle" | "score">
 *   & {straggler: Reading}} Steps
 * @typedef {ByRank<"allocated_bytes" | "reserved_bytes">} Memory
 * @typedef {ByRank<"min" | "avg" | "max" | "last">} Timer
 * @typedef {ByRank<"iteration" | "target" | "step" | "loss" | "tokens_per_second" | "flops_per_second" | "mfu"
 *   | "time">} Training
 * @typedef {{config: string, step_seconds: Reading, memory_peak_bytes: Reading}} Layout
 * @typedef {Record<"size_bytes" | "min" | "avg" | "max" | "bus_bandwidth" | "algorithm_bandwidth"
 *   | "baseline_slowdown" | "peers_slowdown", Reading>} Point
 * @typedef {{labels: Labels, has_finding: boolean, points: Page<Point>}} Curve
 * @typedef {"coverage" | "sm_active" | "tensor_active" | "utilization" | "power_watts"
 *   | "fabric_bytes_per_second"} WindowMeasure
 * @typedef {Record<"rank" | WindowMeasure, Reading> & {node: string | null, gpu: string | null,
 *   participant: boolean | null, clock_state: string | null}} WindowRow
 * @typedef {{labels: Labels, nodes: Page<WindowRow>}} TelemetryWindow
 * @typedef {{labels: Labels, state: string, cause: string | null, error: string | null}} Run
 * @typedef {{steps: Page<Steps>, layouts: Page<Layout>, memory: Page<Memory>, curves: Page<Curve>,
 *   windows: Page<TelemetryWindow>, training: Page<Training>, timers: Page<Timer>, runs: Page<Run>}} Experiment
 * @typedef {{offset: number, limit: number, q?: string, state?: string, name?: string}} Query
 */

const TIMEOUT_MS = 15_000;

/**
 * The latest answer of one endpoint. It stays while the next is awaited, and if that never comes.
 * @template {object} Value
 */
export class Feed {
  /** @type {Value | undefined} */ value;
  /** @type {Query | undefined} The query that `value` answers. */ answered;
  /** @type {{value: Value, age: number} | undefined} The answer before, and how many seconds older it is. */ before;
  /** @type {number | undefined} The HTTP status of the latest request if it failed; 0 if nothing answered. */ failure;
  /** @type {AbortController | undefined} */ #request;
  #receivedAt = 0;

  /** @param {string} path @param {number} limit @param {() => void} onchange */
  constructor(path, limit, onchange) {
    this.path = path;
    /** @type {Query} */
    this.query = { offset: 0, limit };
    this.onchange = onchange;
  }

  async refresh() {
    if (!this.#request) await this.ask({});
  }

  /** Changes the query, and drops the request that is under way. @param {Partial<Query>} change */
  async ask(change) {
    const query = { ...this.query, ...change };
    const request = new AbortController();
    this.#request?.abort();
    [this.query, this.#request] = [query, request];
    const timer = setTimeout(() => request.abort(), TIMEOUT_MS);
    const answer = await this.#fetch(query, request.signal);
    clearTimeout(timer);
    if (this.#request !== request) return;
    this.#request = undefined;

    this.failure = typeof answer === "number" ? answer : undefined;
    if (typeof answer !== "number") {
      // The list has shrunk, and ends before the page that is open.
      if ("total" in answer && query.offset > 0 && query.offset >= Number(answer.total)) {
        await this.ask({ offset: Math.max(0, Math.ceil(Number(answer.total) / query.limit) - 1) * query.limit });
        return;
      }
      const now = performance.now() / 1000;
      this.before = this.value && { value: this.value, age: now - this.#receivedAt };
      [this.value, this.answered, this.#receivedAt] = [answer, query, now];
    }
    this.onchange();
  }

  /** @param {Query} query @param {AbortSignal} signal @returns {Promise<Value | number>} */
  async #fetch(query, signal) {
    const parameters = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, `${value}`]));
    try {
      const reply = await fetch(`api/${this.path}?${parameters}`, { signal, cache: "no-cache" });
      return reply.ok ? await reply.json() : reply.status;
    } catch {
      return 0;
    }
  }
}

/** The server sends no more of a list at once. */
export const MOST_ITEMS = 1000;
