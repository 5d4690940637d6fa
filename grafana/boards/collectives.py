"""Did the fabric get slower than it was, or than its peers are?"""

from grafana_foundation_sdk.builders import timeseries
from grafana_foundation_sdk.models.dashboard import Dashboard

from .board import Line, Panel, any_of, assemble, link
from .charts import DASHED, NONE_IS_GOOD, curves, figure, lines
from .fields import ANY_IS_BAD, BAD, PLAIN, SLOWDOWN, TIMES, settings
from .promql import among, any_metric, by, chosen, count_of, either, metric, named
from .shared import is_kind
from .tables import Label, Value, ranking

# What sets curves apart besides the file, the collective and the ranks, with its wording.
VARIANT = {
    "nodes": "nodes=$1",
    "datatype": "$1",
    "op": "$1",
    "placement": "$1",
    "off_cache": "off_cache=$1",
    "mode": "$1",
    "groups": "$1 groups",
    "buffer": "$1",
}
NAME = {"experiment": "$1", "file": "$1", "collective": "$1", "ranks": "$1 ranks"} | VARIANT
CURVE = ", ".join(NAME)
POINT = f"{CURVE}, size_bytes"
# A log axis has no place for size 0, whose time is mostly that of doing nothing.
SIZED = 'size_bytes=~"[1-9].*"'
LATENCY, BANDWIDTH = "collective_latency_seconds", "collective_bus_bandwidth_bytes_per_second"
MEAN = 'stat="avg"'
NO_CURVES = "No benchmark results"


def _of(name: str, *matchers: str) -> str:
    return metric(name, chosen("experiment", "collective", "ranks", "peer"), *matchers)


def _slowdown(against: str, *matchers: str) -> str:
    return _of("collective_slowdown_ratio", f'against="{against}"', *matchers)


def _suspicion(at: str = "") -> str:
    """Findings first, then by the mean slowdown, since single sizes are noisy.

    Curves with nothing to compare follow by bandwidth, those of allreduce first because training depends on it most.
    """
    slowdown = by("max", CURVE, by("avg", f"{CURVE}, against", _of("collective_slowdown_ratio") + at))
    bandwidth, latency = by("max", CURVE, _of(BANDWIDTH) + at), by("max", CURVE, _of(LATENCY, MEAN) + at)
    allreduce = by("max", CURVE, _of(BANDWIDTH, 'collective="allreduce"') + at)
    finding = by("group", CURVE, _of("finding", is_kind("regression", "slow_peer")) + at)
    return either(
        f"{slowdown} + 1000 * {finding}",
        slowdown,
        f"-1 / (1 + {allreduce})",
        f"-1 - 1 / (1 + {bandwidth})",
        f"-2 - {latency}",
    )


SHOWN = f"topk(6, {_suspicion()})"


def _points(expr: str, shown: str = SHOWN) -> str:
    return by("max", "curve, size_bytes", named(among(by("max", POINT, expr), CURVE, shown), "curve", NAME))


def _by_size() -> list[Line]:
    def with_reference(title: str, about: str, unit: str, series: str, operator: str) -> Panel:
        slowdown = by("max", f"{POINT}, against", _of("collective_slowdown_ratio", SIZED))
        worst = f"topk(1, {by('avg', f'{CURVE}, against', slowdown)})"
        expected = f"{by('max', POINT, series)} {operator} on ({POINT}) group_right () {slowdown}"
        wording = {"against": "$1 of the worst curve"}
        reference = by("max", "curve, size_bytes", named(among(expected, f"{CURVE}, against", worst), "curve", wording))
        about += " The 6 worst curves; dashed is what the worst one is compared with."
        panel = curves(title, about, unit, either(_points(series), reference), "size_bytes", True, NO_CURVES)
        return panel.override_by_regexp("/ of the worst curve$/", settings(DASHED))

    def slowdown(against: str, title: str, empty: str) -> Panel:
        about = f"Time over the median of the {against}, for the 6 curves where it is highest. 1 is no change."
        ratios = _slowdown(against, SIZED)
        points = _points(ratios, f"topk(6, {by('avg', CURVE, ratios)})")
        panel = curves(title, about, TIMES, points, "size_bytes", empty=empty)
        return panel.axis_soft_min(0.8).axis_soft_max(1.3)

    return [
        Line(
            15,
            with_reference("Latency", "Mean time of one operation.", "s", _of(LATENCY, MEAN, SIZED), "/"),
            with_reference("Bus bandwidth", "The load on each link.", "Bps", _of(BANDWIDTH, SIZED) + " > 0", "*"),
        ),
        Line(
            13,
            slowdown("baseline", "Slowdown against the baseline", "No baseline: capture {run} in the path"),
            slowdown("peers", "Slowdown against peers", "No peers: capture {peer} in the path"),
        ),
    ]


def _figures() -> Line:
    def findings(title: str, about: str, kind: str) -> Panel:
        return figure(
            title, about, count_of(by("group", CURVE, _of("finding", is_kind(kind), 'tool!=""'))), steps=NONE_IS_GOOD
        )

    return Line(
        3,
        findings("Regressions", "Curves that are slower than their baseline.", "regression"),
        findings("Slow peers", "Curves that are slower than those of their peers.", "slow_peer"),
        findings("Failed runs", "Benchmarks whose latest run failed. The last table lists them.", "failed_run"),
        findings("Wrong values", "Benchmarks whose own check failed. The last table lists them.", "wrong_values"),
    )


def _table() -> Panel:
    keys = "experiment, file, collective, ranks, variant"

    def row(expr: str) -> str:
        return by("max", keys, named(expr, "variant", VARIANT))

    # A barrier has no size.
    latency = either(by("min", CURVE, _of(LATENCY, MEAN, SIZED)), by("min", CURVE, _of(LATENCY, MEAN)))
    finding = by("group", CURVE, _of("finding", is_kind("regression", "slow_peer")))
    narrow = link("Show only this collective", "collectives", "experiment", "collective")
    return ranking(
        "Curves, worst first",
        "At most 100: findings first, then by the mean slowdown over the sizes. A finding also weighs a curve's noise.",
        row(_suspicion()),
        [
            Label("experiment", "Experiment", link=link("Show only this experiment", "collectives", "experiment")),
            Label("file", "File"),
            Label("collective", "Collective", 130, narrow),
            Label("ranks", "Ranks", 70),
            Label("variant", "Variant", 270),
        ],
        [
            Value("Finding", row(finding), meanings={"1": ("slow", BAD)}, width=80),
            Value("Against baseline", row(by("avg", CURVE, _slowdown("baseline"))), TIMES, 2, SLOWDOWN, width=140),
            Value("Against peers", row(by("avg", CURVE, _slowdown("peers"))), TIMES, 2, SLOWDOWN, width=120),
            Value("Lowest latency", row(latency), "s", 1, width=130),
            Value("Peak bus bandwidth", row(by("max", CURVE, _of(BANDWIDTH))), "Bps", 1, width=160),
        ],
        NO_CURVES,
    )


def _scaling() -> Line:
    # Each rank count usually has a file of its own, so here the file is no part of a line's name.
    name = {label: wording for label, wording in NAME.items() if label not in ("file", "ranks", "nodes")}
    family = ", ".join(name)
    counted = 'ranks=~"[1-9].*"'
    latency = by("min", CURVE, _of(LATENCY, MEAN, SIZED, counted))
    bandwidth = by("max", CURVE, _of(BANDWIDTH, counted))
    counts = by("count", family, by("group", f"{family}, ranks", latency))
    shown = f"topk(6, {by('max', family, _suspicion())} and ({counts} > 1))"

    def chart(title: str, about: str, unit: str, expr: str) -> Panel:
        medians = among(f"quantile by ({family}, ranks) (0.5, {expr})", family, shown)
        about += " The median where several files have one rank count. The 6 worst that were run at several counts."
        expr = by("max", "curve, ranks", named(medians, "curve", name))
        return curves(title, about, unit, expr, "ranks", empty="Needs runs at several rank counts")

    return Line(
        10,
        chart("Lowest latency", "The time of the fastest size.", "s", latency),
        chart("Peak bus bandwidth", "A flat line is perfect scaling.", "Bps", bandwidth),
    )


def _history() -> list[Line]:
    # Chosen at the end of the range, or the set of lines would change along the time axis.
    shown = f"topk(6, {_suspicion(' @ end()')})"

    def chart(title: str, about: str, unit: str, expr: str) -> timeseries.Panel:
        series = {"{{curve}}": by("max", "curve", named(among(expr, CURVE, shown), "curve", NAME))}
        return lines(title, f"{about} The 6 curves that are worst at the end of the range.", unit, series)

    slowdown = by("avg", f"{CURVE}, against", _of("collective_slowdown_ratio"))
    slower = chart("Slowdown over time", "Mean over the sizes, against baseline or peers.", TIMES, slowdown)
    steps = "It steps with each new run."
    return [
        Line(9, slower.axis_soft_min(0.8).axis_soft_max(1.3)),
        Line(
            13,
            chart("Lowest latency over time", steps, "s", by("min", CURVE, _of(LATENCY, MEAN, SIZED))),
            chart("Peak bus bandwidth over time", steps, "Bps", by("max", CURVE, _of(BANDWIDTH))),
        ),
    ]


def _runs() -> Line:
    def runs(outcome: str) -> str:
        return by("sum", "experiment, node", metric("peer_runs", chosen("experiment"), f'outcome=~"{outcome}"'))

    blamed = either(runs("slow|failed"), f"0 * {runs('tested')}") + f" / {runs('tested')}"
    hosts = ranking(
        "Nodes in peer tests",
        "The 50 with the highest share of bad runs. In pairwise tests the faulty node is in all of them.",
        blamed,
        [Label("experiment", "Experiment"), Label("node", "Node", 150, link("Open this node", "nodes", "node"))],
        [
            Value("Tested", runs("tested"), width=80),
            Value("Slow", runs("slow"), steps=ANY_IS_BAD, width=80),
            Value("Failed", runs("failed"), steps=ANY_IS_BAD, width=80),
        ],
        "No peers: capture {peer} in the path",
        limit=50,
    )
    keys = "experiment, file, collective, state, cause"
    failed, running = (by("max", keys, _of("run_state", f'state="{state}"')) for state in ("failed", "running"))
    unfinished = ranking(
        "Runs that failed or still run",
        "The latest run of each benchmark, unless it finished well. At most 100.",
        either(f"2 * {failed}", running),
        [
            Label("experiment", "Experiment"),
            Label("file", "File"),
            Label("collective", "Collective", 130),
            Label("state", "State", 90, meanings={"failed": ("failed", BAD), "running": ("running", PLAIN)}),
            Label("cause", "Cause", 120),
        ],
        [],
        "No failed or running benchmarks",
    )
    return Line(8, hosts, unfinished, widths=(10, 14))


def build() -> Dashboard:
    # A failed run has a state but no curve, and a bandwidth test no latency.
    def within(*labels: str) -> str:
        return any_metric(LATENCY, BANDWIDTH, "run_state", where=chosen(*labels))

    return assemble(
        "collectives",
        "Collectives",
        "Did the fabric get slower than it was, or than its peers are?",
        [
            any_of("experiment", "Experiment", within()),
            any_of("collective", "Collective", within("experiment")),
            any_of("ranks", "Ranks", within("experiment", "collective")),
            any_of("peer", "Peer", within("experiment")),
        ],
        [
            _figures(),
            Line(8, _table()),
            "By message size",
            *_by_size(),
            "Scaling with ranks",
            _scaling(),
            "History",
            *_history(),
            "Nodes and runs",
            _runs(),
        ],
        span="7d",
        refresh="5m",
    )
