"""Panels that the overview shares with the dashboards that go into detail."""

from .board import Panel, link
from .charts import NONE_IS_GOOD, figure
from .fields import AGE, BAD, RATIO, SLOWDOWN, TIMES, WARNING
from .promql import age, among, by, count_of, either, increase, metric, named, rate, tagged
from .tables import Label, Value, ranking

# From the most to the least grave, as `rankwatch check` lists them. Each has its own shade, for charts.
KINDS = {
    "wrong_values": "dark-purple",
    "failed_run": "purple",
    "stalled": "dark-red",
    "regression": BAD,
    "slow_peer": "super-light-red",
    "straggler": WARNING,
    "dropout": "light-orange",
    "clock_missing": "yellow",
    "short_window": "super-light-yellow",
}
PHASES = {"compute": "green", "exposed_communication": "blue", "idle": "orange"}
STRAGGLER_SCORE = ((None, "transparent"), (0.1, WARNING), (0.25, BAD))
# A busy GPU is often at its power cap, and that is no fault.
FAULTY_THROTTLING = 'reason=~"sw_thermal|hw_.+"'
LINK_ERRORS = 'kind=~"link_.+|symbol_errors|receive_errors|transmit_errors"'
FILE = "experiment, file"

SUBJECT = {
    "collective": "$1",
    "ranks": "$1 ranks",
    "peer": "on $1",
    "datatype": "$1",
    "op": "$1",
    "placement": "$1",
    "config": "$1",
    "window": "$1",
    "node": "on $1",
    "gpu": "GPU $1",
    "rank": "rank $1",
}


def is_kind(*kinds: str) -> str:
    return f'kind=~"{"|".join(kinds)}"'


def findings(*matchers: str) -> Panel:
    """Open findings, each with the dashboard that explains it."""
    times = named(metric("finding_timestamp_seconds", *matchers), "subject", SUBJECT)
    times = tagged(times, "board", "ranks")
    times = f'label_join({times}, "about", "/", "kind", "config")'
    for board, label, pattern in (
        ("layouts", "about", "regression/.+"),
        ("collectives", "tool", ".+"),
        ("windows", "window", ".+"),
    ):
        times = f'label_replace({times}, "board", "{board}", "{label}", "{pattern}")'
    times = by("max", f"kind, subject, {FILE}, board", times)
    gravity = either(*(tagged(f"vector({-position})", "kind", kind) for position, kind in enumerate(KINDS)))
    explain = link("Open the dashboard that explains it", "${__data.fields.board}", "experiment")
    return ranking(
        "Findings, gravest first",
        "The 100 gravest, and of one kind the newest first. `rankwatch check` and the status page say each in words.",
        # A kind that is newer than this list goes first, and not missing.
        either(f"{times} / time() + on (kind) group_left () {gravity}", times),
        [
            Label("kind", "Finding", 130, meanings={kind: (kind.replace("_", " "), KINDS[kind]) for kind in KINDS}),
            Label("subject", "Subject"),
            Label("experiment", "Experiment"),
            Label("file", "File"),
            Label("board", "Dashboard", 120, explain),
        ],
        [Value("Age of the result", age(times), AGE, 0, width=150)],
        "No findings",
    )


def training_jobs(*matchers: str) -> Panel:
    def job(operator: str, name: str) -> str:
        return by(operator, FILE, metric(name, *matchers))

    iteration = job("max", "training_iteration")
    written = among(job("max", "result_timestamp_seconds"), FILE, iteration)
    troubles = {"stalled": "stalled", "failed_run": "failed", "wrong_values": "wrong values", "regression": "slower"}
    finding = either(
        *(f"{n} * {by('group', FILE, metric('finding', *matchers, is_kind(kind)))}" for n, kind in enumerate(troubles))
    )
    meanings = {str(n): (text, KINDS[kind]) for n, (kind, text) in enumerate(troubles.items())}
    return ranking(
        "Training jobs",
        "The 50 logs with the newest progress. Step time is the slowest rank's; the rest are means over the ranks.",
        written,
        [Label("experiment", "Experiment", link=link("Open its ranks", "ranks", "experiment")), Label("file", "File")],
        [
            Value("Finding", finding, meanings=meanings, width=110),
            Value(
                "Progress",
                f"{iteration} / {job('max', 'training_target_iterations')}",
                RATIO,
                1,
                is_gauge=True,
                width=170,
            ),
            Value("Iteration", iteration, width=90),
            Value("Step", job("max", "training_step_seconds"), "s", width=90),
            Value("Against baseline", job("max", "training_slowdown_ratio"), TIMES, 2, SLOWDOWN, width=140),
            Value("Loss", job("avg", "training_loss"), "none", 3, width=80),
            Value("FLOP/s per device", job("avg", "training_flops_per_second"), "flops", 0, width=150),
            Value("Since last progress", age(written), AGE, 0, width=160),
        ],
        "No training logs",
        limit=50,
    )


def _trouble(*matchers: str) -> str:
    """A series for each node and problem, higher for the graver ones."""

    def of(name: str, *more: str) -> str:
        return metric(name, *matchers, *more)

    def runs(outcome: str) -> str:
        return by("sum", "node", of("peer_runs", f'outcome=~"{outcome}"'))

    # Every node has a clock, whatever its hardware.
    clock = of("sensor_up", 'sensor="clock"')
    problems = {
        "Stopped reporting": f"last_over_time({clock}[$__range]) unless on (node) {clock}",
        "Uncorrected memory errors": increase(of("gpu_ecc_errors_total", is_kind("uncorrected"))) + " > 0",
        "Xid errors": f"{increase(of('gpu_xid_events_total'))} > 0",
        "A sensor is down": f"{of('sensor_up')} == 0",
        # A pairwise test also blames the healthy partners of a slow node, but each only now and then.
        "Slow or failed in peer tests": f"{runs('slow|failed')} > {runs('tested')} / 2",
        "A GPU is throttled": f"{rate(of('gpu_throttled_seconds_total', FAULTY_THROTTLING))} > 0.05",
        "Link errors": f"{increase(of('fabric_errors_total', LINK_ERRORS))} > 0",
        "Misses over 10% of samples": f"{rate(of('sensor_missed_samples_total'))} > 1",
        "Cannot store windows": f"{of('windows_folder_up')} == 0",
        "Clock is not synchronized": f"{of('clock_synchronized')} == 0",
    }
    return either(
        *(
            tagged(f"{len(problems) - position} * {by('group', 'node', expr)}", "problem", problem)
            for position, (problem, expr) in enumerate(problems.items())
        )
    )


def node_problems(*matchers: str) -> Panel:
    return ranking(
        "Node problems",
        "The 100 gravest. Errors count for an hour. A node has stopped if it was heard in the time range, but not now.",
        _trouble(*matchers),
        [Label("node", "Node", link=link("Open this node", "nodes", "node")), Label("problem", "Problem", 240)],
        [],
        "No node is in trouble",
    )


def node_figures(*matchers: str) -> list[Panel]:
    reporting = by("group", "node", metric("sensor_up", 'sensor="clock"', *matchers))
    troubled = by("group", "node", _trouble(*matchers))
    return [
        figure("Nodes reporting", "Nodes on which rankwatch samples the sensors.", count_of(reporting)),
        figure("Nodes in trouble", "Nodes with at least one problem.", count_of(troubled), steps=NONE_IS_GOOD),
    ]


def file_faults() -> str:
    """A series for each path and reason: the number of rows or series lost, or 1 for the whole file."""
    clashes = tagged(metric("file_clashing_series"), "reason", "clash with a newer file")
    faults = {"whole file": metric("file_problem"), "rows": metric("file_rejected_rows"), "series": clashes}
    return either(*(tagged(by("max", "path, reason", expr), "lost", lost) + " > 0" for lost, expr in faults.items()))


def exporter_figures() -> list[Panel]:
    heartbeat = metric("heartbeat_timestamp_seconds")
    silent = f"last_over_time({heartbeat}[$__range]) unless on (job, instance) {heartbeat}"
    return [
        figure(
            "Silent exporters",
            "Exporters that were heard within the time range, but not now. Their findings are missing here.",
            count_of(silent),
            steps=NONE_IS_GOOD,
        ),
        figure(
            "Faulty files",
            "Files that cannot be read, have rejected rows or clash. The Nodes dashboard lists them.",
            count_of(by("group", "path", file_faults())),
            steps=((None, "green"), (1, WARNING)),
        ),
    ]
