"""What can be checked without a server: the rules of Grafana's dashboard-linter, the names, the links and the grid."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from queries import VARIABLE, Json, load

PROJECT = Path(__file__).parents[2]
CATALOG, ALERTS = PROJECT / "src/metrics/catalog.rs", PROJECT / "deploy/prometheus/alerts.yml"
CORE_PANELS = {"barchart", "stat", "table", "timeseries", "trend"}
UNITS = {"Bps", "bytes", "celsius", "cps", "dtdurations", "flops", "hertz", "locale", "none", "percentunit", "s"}
UNITS |= {"short", "string", "suffix:x", "watt"}
SOURCE = {"type": "prometheus", "uid": "${datasource}"}
SCOPE = 'job=~"$job", instance=~"$instance"'
METRIC = re.compile(r"\b(?:rankwatch|process)_\w+")
BRANCHES = re.compile(r"{{ if [^}]+}}(.*?){{ else }}(.*?){{ end }}")
SELECTOR = re.compile(r'(\w*)\{((?:"[^"]*"|[^"{}])*)\}')


def _catalog() -> tuple[dict[str, str], set[str]]:
    """The kind of each metric, and all label names."""
    text = CATALOG.read_text()
    kinds = {name: kind for kind, name in re.findall(r'(Gauge|Counter)\s+"(\w+)"', text)}
    return kinds, set(re.findall(r'"(\w+)"', text)) - set(kinds) | {"__name__", "job", "instance", "peer"}


KINDS, LABELS = _catalog()


def _names(expr: str) -> Iterator[str]:
    yield from (f"{name} is not in the catalog" for name in set(METRIC.findall(expr)) - set(KINDS))
    for _, matchers in SELECTOR.findall(expr):
        labels = set(re.findall(r'(\w+)(?:=~|!~|!=|=)"[^"]*"', matchers))
        yield from (f"no metric has the label {label}" for label in labels - LABELS)


def _query(expr: str, variables: set[str]) -> Iterator[str]:
    yield from _names(expr)
    yield from (f"${name} is not defined" for name in set(VARIABLE.findall(expr)) - variables)
    for match in METRIC.finditer(expr):
        before, after = expr[: match.start()], expr[match.end() :]
        if not after.startswith("{" + SCOPE):
            yield f"{match[0]} is not matched on job and instance"
        if (KINDS.get(match[0]) == "Counter") != before.endswith(("rate(", "increase(")):
            yield f"{match[0]}: counters, and only they, go inside rate or increase"
        if before.endswith("rate(") and not after.partition("}")[2].startswith("[$__rate_interval]"):
            yield f"the rate of {match[0]} is not over $__rate_interval"


def _panel(panel: Json, variables: set[str]) -> Iterator[str]:
    yield from (f"has no {part}" for part in ("title", "description", "targets") if not panel.get(part))
    if panel["type"] not in CORE_PANELS:
        yield f"{panel['type']} is not one of the core panels in use"
    fields = panel["fieldConfig"]
    changes = [change for override in fields["overrides"] for change in override["properties"]]
    units = {fields["defaults"].get("unit")} | {change["value"] for change in changes if change["id"] == "unit"}
    yield from (f"{unit} is not a known unit" for unit in units - UNITS)
    if any(part.get("datasource") != SOURCE for part in (panel, *panel["targets"])):
        yield "does not use $datasource"
    for target in panel["targets"]:
        yield from _query(target["expr"], variables | {"__range", "__rate_interval"})


def _variables(variables: dict[str, Json]) -> Iterator[str]:
    if variables.get("datasource", {}).get("query") != "prometheus":
        yield "there is no Prometheus data source variable"
    yield from (f"there is no variable {name}" for name in {"job", "instance"} - set(variables))
    for name, variable in variables.items():
        if variable["type"] != "query":
            continue
        yield from _names(variable["query"])
        if variable["datasource"] != SOURCE or variable["refresh"] != 2:
            yield f"${name} must use $datasource, and reload when the time range changes"
        is_target = name in ("job", "instance")
        everything = ".+" if is_target else ".*"
        if (is_target or variable["includeAll"]) and not (variable["multi"] and variable["allValue"] == everything):
            yield f"${name} must take several values, with {everything} for All"


def _link(address: str, variables: dict[str, set[str]]) -> Iterator[str]:
    uid = address.removeprefix("/d/").partition("?")[0]
    if uid not in variables:
        yield f"{address} names no dashboard"
    elif unknown := set(re.findall(r"var-(\w+)=", address)) - variables[uid]:
        yield f"{address} sets {sorted(unknown)}, which that dashboard lacks"


def _links(board: Json, variables: dict[str, set[str]]) -> Iterator[str]:
    text = json.dumps(board)
    # A finding's row names its own dashboard, in a label that its query sets.
    named = set(re.findall(r'\\"board\\", \\"(\w+)', text))
    for address in re.findall(r'"(/d/[^"]*)"', text):
        for target in {address.replace("${__data.fields.board}", name) for name in named} or {address}:
            yield from _link(target, variables)


def _alert_links(variables: dict[str, set[str]]) -> Iterator[str]:
    for rule in ALERTS.read_text().split("- alert: ")[1:]:
        name, found = rule.split()[0], re.search(r"^ *dashboard: (.+)", rule, re.MULTILINE)
        if not found:
            yield f"{name}: links to no dashboard"
            continue
        for address in {BRANCHES.sub(branch, found[1]) for branch in (r"\1", r"\2")}:
            yield from (f"{name}: {fault}" for fault in _link(address, variables))


def _board(board: Json, variables: dict[str, set[str]]) -> Iterator[str]:
    if (board["editable"], board["timezone"], board["graphTooltip"]) != (False, "utc", 1):
        yield "must be read-only, in UTC, with a shared crosshair"
    yield from _variables({variable["name"]: variable for variable in board["templating"]["list"]})
    yield from _links(board, variables)
    titles = [panel["title"] for panel in board["panels"] if panel["type"] != "row"]
    yield from (f"several panels are called {title}" for title in set(titles) if titles.count(title) > 1)
    for panel in board["panels"]:
        if panel["gridPos"]["x"] + panel["gridPos"]["w"] > 24:
            yield f"{panel['title']}: is wider than the grid"
        if panel["type"] != "row":
            yield from (f"{panel['title']}: {fault}" for fault in _panel(panel, variables[board["uid"]]))


def faults() -> Iterator[str]:
    boards = load()
    variables = {board["uid"]: {it["name"] for it in board["templating"]["list"]} for board in boards.values()}
    yield from _alert_links(variables)
    for name, board in boards.items():
        yield from (f"{name}: {fault}" for fault in _board(board, variables))
