// Numbers and labels, as people read them. A missing value is "unknown", never 0.

/** @typedef {number | null | undefined} Reading */
/** @typedef {(value: Reading) => string} Format */

export const UNKNOWN = "unknown";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const fourDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

/** @type {(format: (value: number) => string) => Format} */
const known = (format) => (value) => (typeof value === "number" && Number.isFinite(value) ? format(value) : UNKNOWN);

/** @param {number} value */
const short = (value) => (Math.abs(value) >= 100 ? whole : threeDigits).format(value);

/** @type {(base: number, units: string[], first?: number) => Format} */
const scaled = (base, units, first = 1) =>
  known((value) => {
    const fitting = units.findLastIndex((_, power) => Math.abs(value) >= first * base ** power * 0.9995);
    const power = value === 0 ? Math.round(-Math.log(first) / Math.log(base)) : Math.max(0, fitting);
    return `${short(value / (first * base ** power))} ${units[power]}`;
  });

export const count = known(whole.format);
export const number = known(fourDigits.format);
export const percent = known((ratio) => `${ratio > 0 && ratio < 0.01 ? "<1" : whole.format(ratio * 100)}%`);
export const times = known((ratio) => `${ratio.toFixed(2)}x`);
export const watts = known((value) => `${short(value)} W`);
export const celsius = known((value) => `${whole.format(value)} °C`);
export const seconds = scaled(1000, ["ns", "µs", "ms", "s"], 1e-9);
export const bytes = scaled(1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
export const byteRate = scaled(1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]);
export const flops = scaled(1000, ["MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s"], 1e6);

export const span = known((value) => {
  if (value >= 2 * 86_400) return `${whole.format(value / 86_400)} days`;
  if (value >= 2 * 3600) return `${whole.format(value / 3600)} h`;
  return value >= 120 ? `${whole.format(value / 60)} min` : `${whole.format(value)} s`;
});

export const date = known((time) => new Date(time * 1000).toLocaleString());

/** @type {(time: Reading, now: number) => string} Both are by the server's clock. */
export const ago = (time, now) =>
  known((then) => {
    if (then > now + 120) return date(then);
    return now - then < 120 ? "just now" : `${span(now - then)} ago`;
  })(time);

/** @type {(amount: number, noun: string) => string} */
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {string} name */
export const words = (name) => name.replaceAll("_", " ");

/** Puts rank 2 before rank 10. */
export const naturally = new Intl.Collator("en", { numeric: true }).compare;
