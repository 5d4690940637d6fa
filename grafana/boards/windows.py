"""Can this telemetry be trusted, or did a collector drop out?"""

from dataclasses import replace

from grafana_foundation_sdk.models.dashboard import Dashboard

from .board import Line, Panel, any_of, assemble, link
from .charts import NONE_IS_GOOD, figure
from .fields import ANY_IS_BAD, BAD, GOOD, PLAIN, RATIO, WARNING
from .promql import among, any_metric, by, chosen, count_of, either, metric, named
from .shared import is_kind
from .tables import Label, Value, heat, ranking

WINDOW = "experiment, window"
CELL = f"{WINDOW}, node"
COVERED = ((None, BAD), (0.9, WARNING), (0.95, PLAIN))
CLOCKS = {
    "missing": ("missing", BAD),
    "synchronization_flag_only": ("flag only", PLAIN),
    "observed": ("observed", "dark-green"),
}
NO_WINDOWS = "No telemetry windows"


def _cells(operator: str, name: str, *matchers: str) -> str:
    """An nvidia-smi log has a series for each GPU, which become one for the node."""
    return by(operator, CELL, metric(name, chosen("experiment", "window", "node"), *matchers))


COVERAGE = _cells("min", "window_coverage_ratio")
FINDINGS = _cells("count", "finding", 'window!=""')
DROPOUTS = _cells("group", "finding", is_kind("dropout"))
# Dropouts first, since a whole fleet can lack clock evidence and would bury them. Then cells with another
# finding, then by the samples missed. A table may lack the sampling rate.
SUSPICION = either(
    f"10 + {DROPOUTS} - {COVERAGE}",
    f"10 + {DROPOUTS}",
    f"2 + {FINDINGS} - {COVERAGE}",
    f"1 + {FINDINGS}",
    f"1 - {COVERAGE}",
    f"0 * {_cells('max', 'window_power_watts')}",
    f"0 * {_cells('max', 'window_sm_active_ratio')}",
    f"0 * {_cells('max', 'window_clock_state')}",
)
SM = Value("SM activity", _cells("avg", "window_sm_active_ratio"), RATIO, 0)
TENSOR = Value("Tensor activity", _cells("avg", "window_tensor_active_ratio"), RATIO, 0)
POWER = Value("Power per GPU", _cells("avg", "window_power_watts"), "watt", 0)
FABRIC = Value("Fabric traffic", _cells("max", "window_fabric_bytes_per_second"), "Bps")
DISK = Value("Disk writes", _cells("max", "window_disk_write_bytes_per_second"), "Bps")


def _figures() -> Line:
    def findings(title: str, about: str, kind: str) -> Panel:
        cells = _cells("group", "finding", is_kind(kind))
        return figure(title, about, count_of(cells), steps=NONE_IS_GOOD)

    lowest = figure(
        "Lowest coverage", "Of any node in any window.", f"min({COVERAGE})", RATIO, (*COVERED[:2], (0.95, GOOD))
    )
    return Line(
        3,
        figure("Windows", "Finished windows, and those open now.", count_of(by("group", WINDOW, SUSPICION))),
        figure("Nodes", "Nodes in any of them.", count_of(by("group", "node", SUSPICION))),
        lowest.decimals(1),
        findings("Dropouts", "Findings that a node took too few of a window's samples.", "dropout"),
        findings("Too short", "Findings that a window has too few samples for a mean.", "short_window"),
        findings("No clock evidence", "Findings that a window cannot be lined up across nodes.", "clock_missing"),
    )


def _summary() -> Panel:
    means = [replace(value, expr=by("avg", WINDOW, value.expr)) for value in (SM, TENSOR, POWER, FABRIC, DISK)]
    return ranking(
        "Windows, least trustworthy first",
        "At most 100, over all chosen nodes; activity, power and traffic are means. An open window has no experiment.",
        by("max", WINDOW, SUSPICION),
        [
            Label("experiment", "Experiment", 200),
            Label("window", "Window", 250, link("Show only this window", "windows", "experiment", "window")),
        ],
        [
            Value("Nodes", by("count", WINDOW, SUSPICION), width=70),
            Value("Findings", by("sum", WINDOW, FINDINGS), steps=ANY_IS_BAD, width=90),
            Value("Lowest coverage", by("min", WINDOW, COVERAGE), RATIO, 1, COVERED, width=140),
            Value("Fewest samples", by("min", WINDOW, _cells("min", "window_gpu_samples")), width=140),
            *means,
        ],
        NO_WINDOWS,
    )


def _heat(value: Value, about: str, order: str = "name", worst: str = SUSPICION) -> Panel:
    cells = among(value.expr, WINDOW, f"topk(30, {by('max', WINDOW, worst)})")
    cells = among(cells, "node", f"topk(6, {by('max', 'node', worst)})")
    cells = f'label_replace({cells}, "node", "unnamed", "node", "")'
    cells = by("max", "name, node", named(cells, "name", {"window": "$1", "experiment": "($1)"}))
    about += " The 30 windows and 6 nodes that are least trustworthy; choose others above."
    about += " Logs that name no node share one column: capture `{node}` in their path."
    return heat(replace(value, expr=cells), about, Label("name", "Window", 270), "node", order, "Not recorded")


def build() -> Dashboard:
    states = (_cells("max", "window_clock_state", f'state="{state}"') + f" * {n}" for n, state in enumerate(CLOCKS))
    clock = Value("Clock evidence", either(*states), meanings={str(n): look for n, look in enumerate(CLOCKS.values())})
    roles = {"0": ("idle", PLAIN), "1": ("working", "dark-blue")}
    participant = Value("Participants", _cells("max", "window_participant"), meanings=roles)
    utilization = Value("GPU utilisation", _cells("avg", "window_gpu_utilization_ratio"), RATIO, 0)
    memory = Value("Peak GPU memory", _cells("max", "window_gpu_memory_used_peak_bytes"), "bytes", 1)
    # Few windows have these two, so they choose their own nodes.
    logged = among(SUSPICION, CELL, either(utilization.expr, memory.expr))
    # A node without GPUs has no samples, and a table may state no clock.
    recorded = ("window_gpu_samples", "window_coverage_ratio", "window_clock_state")
    within = any_metric(*recorded, where=chosen("experiment"))
    return assemble(
        "windows",
        "Telemetry windows",
        "Can this telemetry be trusted, or did a collector drop out?",
        [
            any_of("experiment", "Experiment", any_metric(*recorded)),
            any_of("window", "Window", within),
            any_of("node", "Node", within),
        ],
        [
            _figures(),
            Line(9, _summary()),
            "Trust, on the 6 worst nodes",
            Line(
                10,
                _heat(Value("Coverage", COVERAGE, RATIO, 1, COVERED), "Samples taken over samples due.", "lowest"),
                _heat(clock, "Whether the offset was measured, or only the kernel's flag is known.", "lowest"),
            ),
            "Load, on the same nodes",
            Line(10, _heat(SM, "Mean multiprocessor activity."), _heat(TENSOR, "Mean tensor core activity.")),
            Line(10, _heat(POWER, "Mean power draw."), _heat(FABRIC, "Sent plus received, over all ports.")),
            Line(
                10, _heat(DISK, "Mean rate of the busiest disk."), _heat(participant, "Idle nodes are so on purpose.")
            ),
            "From nvidia-smi logs",
            Line(
                7,
                _heat(utilization, "Share of time in which any kernel ran.", worst=logged),
                _heat(memory, "Of the fullest GPU.", worst=logged),
            ),
        ],
        span="6h",
    )
