"""What is the hardware doing now, and is rankwatch itself well?"""

from dataclasses import replace

from grafana_foundation_sdk.models.dashboard import Dashboard

from .board import Line, Panel, any_of, assemble, link
from .charts import figure, lines, spread
from .fields import AGE, ANY_IS_BAD, BAD, COUNT, PLAIN, RATIO, WARNING
from .promql import SCOPE, age, among, by, chosen, count_of, either, increase, metric, rate
from .shared import FAULTY_THROTTLING, LINK_ERRORS, exporter_figures, file_faults, is_kind, node_figures, node_problems
from .tables import Label, Value, ranking

NODE = chosen("node")
DEVICE = "node, device"
NODE_COLUMN = Label("node", "Node", link=link("Show only this node", "nodes", "node"))
NO_GPUS = "No GPUs"
PEAK = " Dashed is the highest 10 Hz sample of the last 60 s."


def _of(name: str, *matchers: str) -> str:
    return metric(name, NODE, *matchers)


def _rate(name: str, *matchers: str) -> str:
    return rate(_of(name, *matchers))


def _gpu_table() -> Panel:
    def gpu(expr: str) -> str:
        return by("max", DEVICE, expr)

    temperature = gpu(_of("gpu_temperature_celsius", 'place="gpu"'))
    throttled = gpu(_rate("gpu_throttled_seconds_total", FAULTY_THROTTLING))
    xids = gpu(increase(_of("gpu_xid_events_total")))
    ecc = gpu(increase(_of("gpu_ecc_errors_total", is_kind("uncorrected"))))
    faults = (f"3000 + ({ecc} > 0)", f"2000 + ({xids} > 0)", f"1000 + ({throttled} > 0)")
    worst = either(*faults, temperature, gpu(_of("gpu_info")))
    return ranking(
        "GPUs, worst first",
        "The 50 with uncorrected ECC or Xid errors in the last hour, then those throttled by heat or hardware, "
        "then the hottest. A GPU that does not answer is among the sensors below.",
        f"{worst} * on ({DEVICE}) group_right () {by('group', f'{DEVICE}, index', _of('gpu_info'))}",
        [replace(NODE_COLUMN, width=150), Label("index", "GPU", 55), Label("device", "UUID")],
        [
            Value("ECC", ecc, COUNT, 0, ANY_IS_BAD, width=60),
            Value("Xids", xids, COUNT, 0, ANY_IS_BAD, width=60),
            Value("Throttled", throttled, RATIO, 0, ((None, PLAIN), (0.05, BAD)), width=90),
            Value("Heat", temperature, "celsius", 0, ((None, PLAIN), (85, WARNING)), width=70),
            Value("SM activity", gpu(_rate("gpu_sm_active_seconds_total")), RATIO, 0, is_gauge=True, width=160),
            Value("Power", gpu(_rate("gpu_energy_joules_total")), "watt", 0, width=80),
            Value("Memory", gpu(_of("gpu_memory_used_bytes")), "bytes", 1, width=90),
        ],
        NO_GPUS,
        limit=50,
        keys=DEVICE,
    )


def _gpus() -> list[Line]:
    def chart(title: str, about: str, unit: str, each: str, peak: str = "") -> Panel:
        panel = spread(title, about + (PEAK if peak else ""), unit, each, "GPU", peak and _of(peak), "Not measured")
        return panel.axis_soft_max(1) if unit == RATIO else panel

    def activity(title: str, about: str, name: str) -> Panel:
        return chart(title, about, RATIO, _rate(f"gpu_{name}_active_seconds_total"), f"gpu_{name}_active_peak_ratio")

    throttling = {"{{reason}}": by("sum", "reason", _rate("gpu_throttled_seconds_total")) + " > 0"}
    return [
        Line(
            7,
            activity("SM activity", "Share of the multiprocessors at work; Hopper and later.", "sm"),
            activity("Tensor activity", "Share of time that the tensor cores work; Hopper and later.", "tensor"),
            chart(
                "Utilisation", "Share of time in which any kernel ran.", RATIO, _rate("gpu_utilization_seconds_total")
            ),
            chart(
                "Power", "From the energy counter.", "watt", _rate("gpu_energy_joules_total"), "gpu_power_peak_watts"
            ),
        ),
        Line(
            7,
            chart("GPU memory", "In use.", "bytes", _of("gpu_memory_used_bytes"), "gpu_memory_used_peak_bytes"),
            chart("Temperature", "Of the GPU's die.", "celsius", _of("gpu_temperature_celsius", 'place="gpu"')),
            chart("NVLink sent", "Over all links.", "Bps", _rate("gpu_nvlink_bytes_total", 'direction="transmit"')),
            lines("GPUs throttled", "How many are held down on average, by reason.", "short", throttling, "None"),
        ),
    ]


def _fabric() -> list[Line]:
    def traffic(title: str, direction: str) -> Panel:
        each = by("sum", "node", _rate(f"fabric_{direction}_bytes_total"))
        peak = by("sum", "node", _of(f"fabric_{direction}_peak_bytes_per_second"))
        about = "All ports of a node. The peak adds up each port's highest sample of the last 60 s."
        return spread(title, about, "Bps", each, "node", peak)

    def events(title: str, about: str, name: str) -> Panel:
        return lines(title, about, "cps", {"{{kind}}": by("sum", "kind", _rate(name)) + " > 0"}, "None")

    faults = by("max", f"{DEVICE}, port, kind", increase(_of("fabric_errors_total", LINK_ERRORS))) + " > 0"
    ports = ranking(
        "Ports with link errors",
        "The 50 with the most in the last hour. These point at a cable, a transceiver or a switch port.",
        faults,
        [NODE_COLUMN, Label("device", "Device", 90), Label("port", "Port", 55), Label("kind", "Kind", 150)],
        [Value("Errors", faults, COUNT, 0, ANY_IS_BAD, width=80)],
        "No link errors",
        limit=50,
    )
    return [
        Line(7, traffic("Sent", "transmit"), traffic("Received", "receive")),
        Line(
            7,
            ports,
            events("Errors and drops", "Over all chosen nodes.", "fabric_errors_total"),
            events("Congestion", "Over all chosen nodes.", "fabric_congestion_events_total"),
            widths=(10, 7, 7),
        ),
    ]


def _host() -> Line:
    def disks(title: str, total: str, peak: str) -> Panel:
        return spread(title, "Local disks only." + PEAK, "Bps", _rate(total), "disk", _of(peak))

    busy = by("sum", "node", _rate("host_cpu_seconds_total", 'mode!~"idle|iowait"'))
    cpu = f"{busy} / ({by('sum', 'node', _rate('host_cpu_seconds_total'))} > 0)"
    memory = _of("host_memory_used_bytes")
    return Line(
        7,
        disks("Disk writes", "disk_written_bytes_total", "disk_write_peak_bytes_per_second"),
        disks("Disk reads", "disk_read_bytes_total", "disk_read_peak_bytes_per_second"),
        spread("CPU", "Share of all CPUs." + PEAK, RATIO, cpu, "node", _of("host_cpu_busy_peak_ratio")).axis_soft_max(
            1
        ),
        spread("Host memory", "In use." + PEAK, "bytes", memory, "node", _of("host_memory_used_peak_bytes")),
    )


def _clocks_and_sensors() -> Line:
    offset = by("max", "node", _of("clock_offset_seconds"))
    synchronized = by("min", "node", _of("clock_synchronized"))
    state = by("group", "node, state", _of("clock_state") + " == 1")
    worst = either(f"1e6 + ({synchronized} == 0)", f"abs({offset})", f"0 * {by('group', 'node', state)}")
    clocks = ranking(
        "Clocks, worst first",
        "The 50 that are not synchronized, or furthest off. Only chrony or the kernel's own loop give an offset.",
        f"{worst} * on (node) group_right () {state}",
        [NODE_COLUMN, Label("state", "Evidence", 210)],
        [
            Value("Synchronized", synchronized, meanings={"0": ("no", BAD), "1": ("yes", PLAIN)}, width=120),
            Value("Offset", offset, "s", 1, width=90),
            Value("Error bound", by("max", "node", _of("clock_max_error_seconds")), "s", 1, width=110),
        ],
        "No nodes",
        limit=50,
        keys="node",
    )
    sensor = "node, sensor, device"
    up = by("min", sensor, _of("sensor_up"))
    hertz = by("min", sensor, _rate("sensor_samples_total"))
    sensors = ranking(
        "Sensors, worst first",
        "The 50 that are down or sample least often. All should take 10 samples a second.",
        either(f"1 + ({up} == 0)", f"-{hertz}", f"-10 * {up}"),
        [NODE_COLUMN, Label("sensor", "Sensor", 100), Label("device", "Device")],
        [
            Value("State", up, meanings={"0": ("down", BAD), "1": ("up", PLAIN)}, width=80),
            Value("Rate", hertz, "hertz", 1, ((None, BAD), (9, PLAIN)), width=90),
        ],
        "No nodes",
        limit=50,
    )
    return Line(8, clocks, sensors)


def _exporters() -> list[Line]:
    def each(expr: str) -> str:
        return by("max", "job, instance", expr)

    heartbeat = metric("heartbeat_timestamp_seconds")
    heard = age(each(f"last_over_time({heartbeat}[$__range])"))
    scanned = f"{each(heartbeat)} - {by('min', 'job, instance', metric('last_scan_timestamp_seconds'))}"
    answers = either(f"0 * {each(heartbeat)} + 1", f"0 * {heard}")
    memory = each(f"process_resident_memory_bytes{{{SCOPE}}}")
    unpushed = each(increase(metric("otlp_failed_requests_total")))
    exporters = ranking(
        "Exporters, worst first",
        "The 50 that are silent, then those whose OTLP pushes failed in the last hour, then those with the oldest "
        "scan, which shows a hung mount, then the largest. The node variable does not apply.",
        either(
            f"1e9 + {heard} unless {each(heartbeat)}",
            f"1e8 + ({unpushed} > 0)",
            f"1 + {scanned}",
            among(f"-1 / {memory}", "job, instance", heartbeat),
        ),
        [Label("job", "Job"), Label("instance", "Instance")],
        [
            Value("State", answers, meanings={"0": ("silent", BAD), "1": ("up", PLAIN)}),
            Value("Since last heard", heard, AGE, 0),
            Value("Oldest scan", f"clamp_min({scanned}, 0)", "s", 0, ((None, PLAIN), (300, BAD))),
            Value("Failed pushes", unpushed, COUNT, 0, ANY_IS_BAD),
            Value("Files served", each(metric("files", 'state="served"')) + " > 0"),
            Value("CPU cores", each(rate(f"process_cpu_seconds_total{{{SCOPE}}}")), "none", 3),
            Value("Memory", memory, "bytes", 1),
        ],
        "No exporters",
        limit=50,
    )
    faults = ranking(
        "File problems",
        "The 100 that lose most. The log and the status page name the lines.",
        file_faults(),
        [Label("path", "Path"), Label("reason", "Reason", 200), Label("lost", "Left out", 100)],
        [Value("How many", file_faults(), width=100)],
        "No faulty files",
    )
    states = {"{{state}}": by("sum", "state", metric("files")) + " > 0"}
    files = lines("Files", "Files found, by what became of them.", COUNT, states, "No files are watched")
    return [Line(8, exporters), Line(8, faults, files, widths=(16, 8))]


def build() -> Dashboard:
    figures = [
        *node_figures(NODE),
        figure("GPUs", "GPUs that answer.", count_of(by("group", DEVICE, _of("gpu_info")))),
        figure("GPU power", "Of all chosen nodes together.", f"sum({_rate('gpu_energy_joules_total')})", "watt"),
        *exporter_figures(),
    ]
    return assemble(
        "nodes",
        "Nodes",
        "What is the hardware doing now, and is rankwatch itself well?",
        [any_of("node", "Node", metric("sensor_up", 'sensor="clock"'))],
        [
            Line(3, *figures),
            Line(10, node_problems(NODE), _gpu_table(), widths=(7, 17)),
            "GPUs",
            *_gpus(),
            "Fabric",
            *_fabric(),
            "Disks and host",
            _host(),
            "Clocks and sensors",
            _clocks_and_sensors(),
            "rankwatch and its files",
            *_exporters(),
        ],
    )
