// This node's live series, as one table for each kind of device.

/** @import { Feed, Labels, Sample, Status } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Column } from "./widgets.js" */
import { h } from "./dom.js";
import * as f from "./format.js";
import { badge, meter, note, section, table } from "./widgets.js";

/** The series of one device, now and at the refresh before. */
class Device {
  /** @type {Sample[]} */ samples = [];
  /** @type {Sample[]} */ earlier = [];

  /** @param {Labels} labels @param {number} elapsed */
  constructor(labels, elapsed) {
    this.labels = labels;
    this.elapsed = elapsed;
  }

  /** @param {string} name */
  label(name, label = name) {
    return this.samples.find((sample) => sample.name === `rankwatch_${name}`)?.labels[label];
  }

  /** The sum of the series that have these labels. @param {string} name @param {Labels} labels */
  value(name, labels = {}, samples = this.samples) {
    const wanted = Object.entries(labels);
    const found = samples.filter(
      (it) => it.name === `rankwatch_${name}` && wanted.every(([label, value]) => it.labels[label] === value),
    );
    return found.length ? found.reduce((sum, sample) => sum + (sample.value ?? NaN), 0) : NaN;
  }

  /** @param {string} name @param {Labels} labels */
  rate(name, labels = {}) {
    const growth = this.value(name, labels) - this.value(name, labels, this.earlier);
    return growth >= 0 && this.elapsed > 0 ? growth / this.elapsed : NaN;
  }
}

/** @type {(status: Status, before: Feed<Status>["before"], family: RegExp, identity: string[]) => Device[]} */
function devices(status, before, family, identity) {
  /** @type {Map<string, Device>} */
  const found = new Map();
  /** @param {Sample} sample */
  const key = (sample) => identity.map((label) => sample.labels[label] ?? "").join(" ");
  for (const sample of status.live.filter(({ name }) => family.test(name))) {
    const device = found.get(key(sample)) ?? new Device(sample.labels, before?.age ?? NaN);
    found.set(key(sample), device);
    device.samples.push(sample);
  }
  for (const sample of before?.value.live ?? []) found.get(key(sample))?.earlier.push(sample);
  return [...found].sort(([a], [b]) => f.naturally(a, b)).map(([, device]) => device);
}

/** @type {(title: string, cell: (device: Device) => Child) => Column<Device>} */
const figure = (title, cell) => ({ title, cell, kind: "number" });

/** @type {(title: string, format: f.Format, name: string) => Column<Device>} */
const gauge = (title, format, name) => figure(title, (it) => format(it.value(name)));

/** A rate needs two refreshes; its column is there from the first. @type {(title: string, name: string) => Column<Device>} */
const traffic = (title, name) =>
  figure(title, (it) => !Number.isNaN(it.value(name)) && h("span", {}, f.byteRate(it.rate(name))));

/** @type {(title: string, name: string) => Column<Device>} */
const faults = (title, name) =>
  figure(title, (it) => (it.value(name) > 0 ? badge(f.count(it.value(name)), "warn") : f.count(it.value(name))));

/** @type {(format: f.Format, part: number, all: number) => Child} */
const share = (format, part, all) => (all > 0 ? meter(part / all, `${format(part)} of ${format(all)}`) : format(part));

/** @param {Device} device */
const named = ({ labels }) => [labels.device, labels.port && `port ${labels.port}`].filter(Boolean).join(" ");

/** @type {Column<Device>[]} */
const GPU = [
  {
    title: "GPU",
    cell: (it) => {
      const name = [it.label("gpu_info", "index"), it.label("gpu_info", "model")].filter(Boolean).join(": ");
      return h("span", { title: named(it) }, name || named(it));
    },
  },
  figure("SM active", (it) => meter(it.value("gpu_sm_active_ratio"))),
  figure("Tensor active", (it) => meter(it.value("gpu_tensor_active_ratio"))),
  gauge("Utilization", f.percent, "gpu_utilization_ratio"),
  figure("Memory", (it) => share(f.bytes, it.value("gpu_memory_used_bytes"), it.value("gpu_memory_size_bytes"))),
  figure("Power", (it) => share(f.watts, it.value("gpu_power_watts"), it.value("gpu_power_limit_watts"))),
  figure("Temperature", (it) => f.celsius(it.value("gpu_temperature_celsius", { place: "gpu" }))),
  faults("Xid errors", "gpu_xid_events_total"),
  faults("ECC errors", "gpu_ecc_errors_total"),
];

/** @type {Column<Device>[]} */
const FABRIC = [
  { title: "Device", cell: named },
  { title: "Link", cell: (it) => it.labels.link },
  traffic("Sending", "fabric_transmit_bytes_total"),
  gauge("Peak sent", f.byteRate, "fabric_transmit_peak_bytes_per_second"),
  traffic("Receiving", "fabric_receive_bytes_total"),
  gauge("Peak received", f.byteRate, "fabric_receive_peak_bytes_per_second"),
  faults("Errors", "fabric_errors_total"),
];

/** @type {Column<Device>[]} */
const DISK = [
  { title: "Device", cell: named },
  traffic("Writing", "disk_written_bytes_total"),
  gauge("Peak written", f.byteRate, "disk_write_peak_bytes_per_second"),
  traffic("Reading", "disk_read_bytes_total"),
  gauge("Peak read", f.byteRate, "disk_read_peak_bytes_per_second"),
];

/** @param {string | null | undefined} state */
export function clockState(state) {
  if (!state) return f.UNKNOWN;
  if (state === "missing") return badge("no evidence", "warn");
  return state === "synchronization_flag_only" ? "flag only" : f.words(state);
}

/** @param {Device} host */
function cpuBusy(host) {
  const rate = (labels = {}) => host.rate("host_cpu_seconds_total", labels);
  return 1 - (rate({ mode: "idle" }) + (rate({ mode: "iowait" }) || 0)) / rate();
}

/** @type {Column<Device>[]} */
const HOST = [
  { title: "Node", cell: (it) => it.labels.node },
  figure("CPU busy", (it) => h("span", {}, meter(cpuBusy(it)))),
  gauge("Peak busy", f.percent, "host_cpu_busy_peak_ratio"),
  figure("Memory", (it) => share(f.bytes, it.value("host_memory_used_bytes"), it.value("host_memory_size_bytes"))),
  { title: "Clock", cell: (it) => clockState(it.label("clock_state", "state")) },
  gauge("Clock offset", f.seconds, "clock_offset_seconds"),
];

/** @type {Column<Device>[]} */
const WINDOW = [
  { title: "Window", cell: (it) => it.labels.window },
  figure("Coverage", (it) => meter(it.value("window_coverage_ratio"))),
  gauge("Samples", f.count, "window_gpu_samples"),
  gauge("SM active", f.percent, "window_sm_active_ratio"),
  gauge("Power", f.watts, "window_power_watts"),
  gauge("Fabric", f.byteRate, "window_fabric_bytes_per_second"),
  gauge("Disk writes", f.byteRate, "window_disk_write_bytes_per_second"),
];

/** @type {Column<Device>[]} */
const HEALTH = [
  { title: "Sensor", cell: (it) => it.labels.sensor },
  { title: "Device", cell: named },
  { title: "State", cell: (it) => (it.value("sensor_up") === 1 ? badge("up", "good") : badge("down", "bad")) },
  gauge("Samples", f.count, "sensor_samples_total"),
  gauge("Missed", f.count, "sensor_missed_samples_total"),
];

/** @param {Status} status */
export const sensorsDown = (status) => status.live.filter((it) => it.name === "rankwatch_sensor_up" && it.value === 0);

/** @type {(status: Status, before: Feed<Status>["before"]) => Child} */
export function sensorsSection(status, before) {
  const health = devices(status, before, /^rankwatch_sensor_/, ["sensor", "device", "port"]);
  /** @type {(title: string, family: RegExp, identity: string[], columns: Column<Device>[]) => Child} */
  const group = (title, family, identity, columns) => {
    const rows = devices(status, before, family, identity);
    if (family.test("rankwatch_gpu_info")) {
      rows.sort((a, b) => f.naturally(a.label("gpu_info", "index") ?? "", b.label("gpu_info", "index") ?? ""));
    }
    return rows.length > 0 && h("div", { key: title }, h("h3", {}, title), table(title, rows, columns));
  };
  if (health.length === 0) {
    const flag = h("code", {}, "--no-sensors");
    return section("sensors", "Sensors", null, note("None is sampled: this node has none, or serves with ", flag, "."));
  }
  const down = health.filter((it) => it.value("sensor_up") === 0);
  const names = down.map((it) => `${it.labels.sensor} ${named(it)}`.trim()).join(", ");
  return section(
    "sensors",
    "Sensors",
    note("This node, live. Peaks are of the last 60 s."),
    h(
      "div",
      { class: "card stack" },
      down.length > 0 && h("p", {}, badge("down", "bad"), ` Hangs, fails or is gone: ${names}.`),
      group("Open windows", /^rankwatch_window_/, ["window"], WINDOW),
      group("GPUs", /^rankwatch_gpu_/, ["device"], GPU),
      group("Host", /^rankwatch_(host|clock)_/, ["node"], HOST),
      group("Fabric", /^rankwatch_fabric_/, ["device", "port"], FABRIC),
      group("Disks", /^rankwatch_disk_/, ["device"], DISK),
      h(
        "details",
        {},
        h("summary", {}, `${health.length - down.length} of ${f.plural(health.length, "sensor")} up`),
        table("Sensor health", health, HEALTH),
      ),
    ),
  );
}
