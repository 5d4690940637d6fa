"""Runs every query against a real Prometheus that scrapes the real binary."""

import time
import urllib.parse
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from queries import Answer, Session, load
from servers import Prometheus

from .cluster import Cluster

BOARDS = load()
RANKS, NODES = 64, 8
STRAGGLER, SLOW_NODE, DROPOUT_NODE = "41", "toy03", "toy06"
TRAINING, TELEMETRY = "training/toy-llm", "telemetry/toy-campaign"

Chosen = Mapping[str, str]
# The planted faults make a healthy cluster's empty panels show something, so every query must have a result.
# Layouts shows one experiment at a time, and no single one has every column.
CHOICES: Mapping[str, list[Chosen]] = {"layouts": [{"experiment": TRAINING}, {"experiment": "repeated"}]}

# A dashboard, its variables, a panel, and labels that the panel's highest series must have. "" is an absent label.
WORST: list[tuple[str, Chosen, str, Chosen]] = [
    ("overview", {"experiment": TRAINING}, "Findings, gravest first", {"kind": "straggler", "board": "ranks"}),
    ("overview", {"experiment": "nightly"}, "Findings, gravest first", {"kind": "regression", "board": "collectives"}),
    (
        "overview",
        {"experiment": TELEMETRY},
        "Findings, gravest first",
        {"subject": f"5-training on {DROPOUT_NODE} rank 5"},
    ),
    ("ranks", {"experiment": "repeated"}, "Findings, gravest first", {"kind": "regression", "board": "layouts"}),
    ("ranks", {"experiment": "stalled"}, "Findings, gravest first", {"kind": "stalled", "board": "ranks"}),
    ("ranks", {}, "Straggler", {"name": f"rank {STRAGGLER}"}),
    ("ranks", {}, "Straggler score of each rank", {"rank": STRAGGLER, "verdict": "straggler"}),
    ("ranks", {"experiment": TRAINING}, "Slowest rank of each timer", {"rank": STRAGGLER}),
    ("ranks", {"config": "dp8-tp8-pp1-RC"}, "Straggler", {"name": "none"}),
    ("ranks", {"experiment": "no-layout"}, "Worst rank of each layout", {"config": "", "file": "", "rank": "0"}),
    ("layouts", {"experiment": TRAINING}, "Fastest that fits", {"config": "dp8-tp4-pp2-noRC"}),
    ("layouts", {"experiment": TRAINING, "limit": "96"}, "Fastest that fits", {"config": "dp16-tp2-pp2-noRC"}),
    ("layouts", {"experiment": TRAINING, "limit": "1"}, "Fastest that fits", {"config": "none known"}),
    ("collectives", {}, "Curves, worst first", {"experiment": "nightly", "collective": "allreduce", "ranks": "64"}),
    ("collectives", {"peer": SLOW_NODE}, "Curves, worst first", {"experiment": "node-check"}),
    ("collectives", {"experiment": "no-ranks"}, "Latency", {"size_bytes": "1024"}),
    ("collectives", {}, "Nodes in peer tests", {"node": SLOW_NODE}),
    ("windows", {"experiment": TELEMETRY}, "Windows, least trustworthy first", {"window": "5-training"}),
    ("windows", {"experiment": "faulty"}, "Windows, least trustworthy first", {"window": "gap"}),
    ("windows", {"experiment": "no-node"}, "GPU utilisation", {"node": "unnamed"}),
    ("nodes", {}, "GPUs, worst first", {"node": "faulty", "index": "0"}),
    ("nodes", {}, "Ports with link errors", {"node": "faulty", "device": "mlx5_0", "kind": "symbol_errors"}),
    ("nodes", {"node": "healthy"}, "GPUs, worst first", {"node": "healthy"}),
]
# An unsynchronized clock is missing: the kernel's flag cannot be faked.
PROBLEMS = {
    ("gone", "Stopped reporting"),
    ("faulty", "Uncorrected memory errors"),
    ("faulty", "Xid errors"),
    ("faulty", "A sensor is down"),
    (SLOW_NODE, "Slow or failed in peer tests"),
    ("faulty", "A GPU is throttled"),
    ("faulty", "Link errors"),
    ("faulty", "Misses over 10% of samples"),
    ("faulty", "Cannot store windows"),
}
SIMULATED_ALERTS = {"RankwatchStraggler", "RankwatchRegression", "RankwatchSlowPeer", "RankwatchDropout"}


def _ask(url: str, board: str, chosen: Chosen) -> list[Answer]:
    return list(Session(url, chosen, span=120, scrape_interval=1).answers(BOARDS[board]))


def _first(answers: list[Answer], title: str) -> list[dict[str, str]]:
    """The labels of the panel's first query, from its highest series down."""
    results = next(answer.results for answer in answers if answer.query.title == title)
    return [series["metric"] for series in sorted(results, key=lambda series: -float(series["value"][1]))]


def _shape(answer: Answer) -> Iterator[str]:
    """A pivot silently drops a second value for a cell, and gives up if a label is missing."""
    for step in answer.query.panel.get("transformations", []):
        if step["id"] == "groupingToMatrix":
            labels = step["options"]["rowField"], step["options"]["columnField"]
            cells = [tuple(series["metric"].get(label) for label in labels) for series in answer.results]
            if len(set(cells)) < len(cells) or any(None in cell for cell in cells):
                yield f"{labels} do not name each series"


def _errors(answers: list[Answer], chosen: Chosen) -> Iterator[str]:
    for answer in answers:
        faults = [answer.error] if answer.error else _shape(answer)
        yield from (f"{answer.query} with {chosen}: {fault}" for fault in faults)


def _every_query(url: str) -> Iterator[str]:
    for board in BOARDS:
        choices = CHOICES.get(board, [{}])
        rounds = [_ask(url, board, chosen) for chosen in choices]
        for chosen, answers in zip(choices, rounds, strict=True):
            yield from _errors(answers, chosen)
        for tries in zip(*rounds, strict=True):
            if not any(answer.results or answer.error for answer in tries):
                yield f"{tries[0].query}: no result"


def _right_answers(url: str) -> Iterator[str]:
    for board, chosen, title, wanted in WORST:
        answers = _ask(url, board, chosen)
        yield from _errors(answers, chosen)
        found = _first(answers, title)[:1]
        if not found or any(found[0].get(label, "").split() != value.split() for label, value in wanted.items()):
            yield f"{board} / {title} with {chosen}: the first is {found}, not {wanted}"
    problems = {(row["node"], row["problem"]) for row in _first(_ask(url, "nodes", {}), "Node problems")}
    yield from (f"Node problems lacks {problem}" for problem in sorted(PROBLEMS - problems))
    # A busy test machine can make any node miss samples.
    if wrong := {(node, problem) for node, problem in problems - PROBLEMS if not problem.startswith("Misses")}:
        yield f"Node problems has {sorted(wrong)}"


def _every_variable(url: str) -> Iterator[str]:
    """Narrowing to one value changes which labels are there."""
    for board in BOARDS:
        for variable in _ask(url, board, {}):
            if variable.query.title.startswith("$"):
                name = variable.query.title[1:]
                for value in variable.results if name == "experiment" else variable.results[:1]:
                    yield from _errors(_ask(url, board, {name: value}), {name: value})


def _alert_links(prometheus: Prometheus) -> Iterator[str]:
    """The link of each pending alert, as Prometheus fills it in, must choose values that its dashboard offers."""
    alerts = prometheus.api("alerts")["alerts"]
    yield from (f"{name} is not raised" for name in SIMULATED_ALERTS - {it["labels"]["alertname"] for it in alerts})
    for address in {alert["annotations"]["dashboard"] for alert in alerts}:
        board, _, parameters = address.removeprefix("/d/rankwatch-").partition("?")
        chosen = {name.removeprefix("var-"): value for name, value in urllib.parse.parse_qsl(parameters)}
        offered = {answer.query.title: answer.results for answer in _ask(prometheus.url, board, chosen)}
        if any(value not in offered[f"${name}"] for name, value in chosen.items()):
            yield f"an alert links to {address}, which that dashboard does not offer"


def _until_none(faults: Callable[[], list[str]], seconds: float) -> list[str]:
    deadline = time.monotonic() + seconds
    while (found := faults()) and time.monotonic() < deadline:
        time.sleep(1)
    return found


def faults(root: Path, binary: Path, nvml: Path) -> list[str]:
    with Cluster(root, binary, nvml) as cluster:
        paths = cluster.simulate("--ranks", str(RANKS), "--nodes", str(NODES))
        cluster.serve("results", "--no-sensors", *paths, *cluster.write_extras())
        windows = root / "windows"
        windows.mkdir()
        cluster.add_node("healthy")
        cluster.add_node("gone")
        # The reader is no OTLP receiver, so every push to it fails.
        push = ("--otlp-endpoint", cluster.exporters["results"].url)
        faulty = cluster.add_node("faulty", "--windows", windows, *push, gpus=3)
        cluster.keep_nodes_busy()
        prometheus = cluster.start_prometheus()
        try:
            # An increase needs a sample from before the fault.
            prometheus.query_when(
                "count(rankwatch_gpu_xid_events_total) == 7 and count(rankwatch_gpu_ecc_errors_total) == 14", 30
            )
            prometheus.query_when("count(rankwatch_config_step_seconds) > 0 and min(up) == 1", 30)
        except AssertionError as error:
            return [str(error), cluster.logs()]

        faulty.gpu_faults[:] = ["xid=79 uncorrected=1", "throttle=64", "lost=1"]
        faulty.has_link_errors = True
        cluster.exporters["gone"].stop()
        windows.rename(root / "former-windows")
        windows.touch()
        url = prometheus.url
        # Rates and slow sensors take a few seconds to show the faults.
        found = _until_none(lambda: [*_every_query(url), *_right_answers(url), *_alert_links(prometheus)], 30)
        found = found or list(_every_variable(url))
        return [*found, cluster.logs()] if found else []
