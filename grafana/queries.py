#!/usr/bin/env python3
"""Lists the dashboards' queries with their variables filled in, or runs them against a Prometheus API.

Needs only the standard library. Exits 1 if a query fails.
"""

import argparse
import json
import math
import re
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]
FOLDER = Path(__file__).parent / "dashboards"
# $1 and its like belong to label_replace.
VARIABLE = re.compile(r"\$([a-z_]\w*)")
LABEL_VALUES = re.compile(r"label_values\((.+), (\w+)\)")
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


@dataclass(frozen=True)
class Query:
    board: str
    title: str
    ref: str
    expr: str
    endpoint: str
    parameters: Mapping[str, object]
    panel: Json = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.board} / {self.title} {self.ref}".strip()


@dataclass(frozen=True)
class Answer:
    query: Query
    # Series, or the values of a variable.
    results: list[Any]
    seconds: float = 0
    error: str | None = None


@dataclass(frozen=True)
class Session:
    """What a viewer's Grafana would know. Without a URL nothing is asked, and all answers are empty."""

    url: str | None
    chosen: Mapping[str, str] = field(default_factory=dict)
    span: int | None = None
    scrape_interval: int = 15

    def ask(self, query: Query) -> Answer:
        if self.url is None:
            return Answer(query, [])
        address = f"{self.url.rstrip('/')}/api/v1/{query.endpoint}"
        form = urllib.parse.urlencode(query.parameters)
        # Prometheus takes no POST for label values.
        address, data = (f"{address}?{form}", None) if query.endpoint.startswith("label/") else (address, form.encode())
        start = time.perf_counter()
        try:
            with urllib.request.urlopen(address, data, timeout=120) as response:
                found = json.load(response)["data"]
        except urllib.error.HTTPError as error:
            return Answer(query, [], error=f"HTTP {error.code}: {error.read().decode(errors='replace')[:400]}")
        except (OSError, ValueError, KeyError) as error:
            return Answer(query, [], error=f"{self.url}: {error}")
        return Answer(query, found["result"] if isinstance(found, dict) else found, time.perf_counter() - start)

    def answers(self, board: Json) -> Iterator[Answer]:
        """The variables in order, since each may depend on those before it, and then the panels."""
        name = board["uid"].removeprefix("rankwatch-")
        span = self.span or seconds(board["time"]["from"].removeprefix("now-"))
        now = time.time()
        values = {"__range": f"{span}s"}
        for variable in board["templating"]["list"]:
            default = variable.get("query")
            if variable["type"] == "query":
                parts = LABEL_VALUES.fullmatch(variable["query"])
                assert parts, f"{variable['query']} is not label_values(SERIES, LABEL)"
                series = expand(parts[1], values)
                window = {"match[]": series, "start": now - span, "end": now}
                answer = self.ask(Query(name, f"${variable['name']}", "", series, f"label/{parts[2]}/values", window))
                yield answer
                default = next(iter(answer.results), "")
            values[variable["name"]] = _text(variable, self.chosen.get(variable["name"]), default)
        for panel in board["panels"]:
            step = max(self.scrape_interval, math.ceil(span / panel.get("maxDataPoints", 1000)))
            rate_interval = max(step + self.scrape_interval, 4 * self.scrape_interval)
            for target in panel.get("targets", []):
                expr = expand(target["expr"], values | {"__rate_interval": f"{rate_interval}s"})
                over_time = ("query_range", {"start": now - span, "end": now, "step": step})
                endpoint, times = ("query", {"time": now}) if target["instant"] else over_time
                yield self.ask(
                    Query(name, panel["title"], target["refId"], expr, endpoint, {"query": expr} | times, panel)
                )


def _text(variable: Json, chosen: str | None, default: str) -> str:
    if variable.get("includeAll"):
        if chosen is None:
            return str(variable["allValue"])
        chosen = re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", chosen)
    return re.sub(r'["\\]', r"\\\g<0>", default if chosen is None else chosen)


def expand(expr: str, values: Mapping[str, str]) -> str:
    return VARIABLE.sub(lambda match: values[match[1]], expr)


def seconds(duration: str) -> int:
    if duration[-1:] not in UNITS:
        raise ValueError(duration)
    return int(duration[:-1]) * UNITS[duration[-1]]


def load() -> dict[str, Json]:
    paths = sorted(FOLDER.glob("*.json"))
    return {path.stem.removeprefix("rankwatch-"): json.loads(path.read_text()) for path in paths}


def main() -> None:
    boards = load()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="such as http://localhost:9090; without it the queries are only listed")
    parser.add_argument("--timings", action="store_true", help="print every query's time, and each dashboard's sum")
    parser.add_argument("--board", action="append", choices=boards, help="default: all")
    parser.add_argument("--var", action="append", default=[], metavar="NAME=VALUE", help="default: All, or the first")
    parser.add_argument("--range", type=seconds, metavar="DURATION", help="such as 6h; default: the dashboard's own")
    parser.add_argument("--scrape-interval", type=seconds, default=15, metavar="DURATION", help="default: 15s")
    args = parser.parse_args()
    if args.timings and not args.url:
        parser.error("--timings needs --url")
    known = {variable["name"] for board in boards.values() for variable in board["templating"]["list"]}
    if wrong := [pair for pair in args.var if "=" not in pair or pair.partition("=")[0] not in known]:
        parser.error(f"--var {wrong[0]}: expected NAME=VALUE, with one of {', '.join(sorted(known))}")
    session = Session(args.url, dict(pair.split("=", 1) for pair in args.var), args.range, args.scrape_interval)

    has_failed = False
    for name in args.board or boards:
        answers = list(session.answers(boards[name]))
        for answer in answers:
            if answer.error:
                has_failed = True
                print(f"FAILED {answer.query}: {answer.error}")
            elif args.timings:
                print(f"{answer.seconds * 1e3:9.1f} ms {len(answer.results):6} results  {answer.query}")
            elif not args.url:
                print(f"{answer.query}\t{answer.query.endpoint}\t{answer.query.expr}")
        if args.url:
            empty = sum(not answer.results and not answer.error for answer in answers)
            slowest = max(answers, key=lambda answer: answer.seconds)
            print(
                f"{name}: {len(answers)} queries, {empty} empty, {sum(answer.seconds for answer in answers):.2f} s "
                f"one after another; the slowest took {slowest.seconds:.2f} s ({slowest.query.title})"
            )
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
