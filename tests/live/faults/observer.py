"""Checks all that leaves the exporter: its own scrapes, those of Prometheus, the pushes and the stored windows."""

import http.client
import itertools
import os
import time
from collections.abc import Iterable

from samples import Series

from . import checks
from .formats import STATED
from .world import PATIENCE, PORT, SCRAPE_SECONDS, World

OPEN_METRICS = "application/openmetrics-text;version=1.0.0"


class Observer:
    def __init__(self, world: World) -> None:
        self.world = world
        self._audited = time.time()
        self._prometheus_scrapes: set[float] = set()
        self._known_good: set[tuple[Series, float]] = set()

    def watch(self) -> None:
        for is_gzipped, is_open_metrics in itertools.cycle(itertools.product((True, False), repeat=2)):
            world, exporter = self.world, self.world.exporter
            if exporter.process.poll() is not None and not world.is_restarting and exporter is world.exporter:
                world.say(f"FAILED: the exporter ended with {exporter.process.returncode}:\n{exporter.log()[-3000:]}")
                os._exit(1)
            self._scrape(is_gzipped, is_open_metrics)
            requests = world.receiver.requests
            while requests:
                world.counts["OTLP requests"] += 1
                self._check_values("OTLP", (it for it in requests.pop(0).samples.items() if it[1] is not None))
            world.fail("no stored window lost", world.ledger.read())
            time.sleep(0.4)

    def _scrape(self, is_gzipped: bool, is_open_metrics: bool) -> None:
        world, asked, start = self.world, time.monotonic(), time.time()
        headers = {"Accept": OPEN_METRICS if is_open_metrics else "*/*"}
        headers["Accept-Encoding"] = "gzip" if is_gzipped else "identity"
        connection = http.client.HTTPConnection("127.0.0.1", PORT, timeout=PATIENCE)
        try:
            connection.request("GET", "/metrics", headers=headers)
            reply = connection.getresponse()
            body = reply.read()
            if reply.status != 200:
                raise http.client.HTTPException(f"status {reply.status}")
            scrape = checks.parse(body, is_gzipped, is_open_metrics)
        except (OSError, http.client.HTTPException) as error:
            if not world.outages.excuse(start, time.time()):
                world.fail("no invalid scrape", [f"{error!r} at {start:.1f}"])
        except checks.InvalidScrape as error:
            world.fail("no invalid scrape", [f"{error} at {start:.1f}"])
        else:
            world.counts["own scrapes"] += 1
            self._check_values("a scrape", scrape.items())
            world.latest = asked, scrape
        finally:
            connection.close()

    def _check_values(self, source: str, samples: Iterable[tuple[Series, float]]) -> None:
        new = checks.stated(set(samples) - self._known_good)
        complaints = checks.never_written(self.world.model, new)
        self.world.fail("no value that was never in a file", (f"{it} in {source}" for it in complaints))
        self._known_good.update(new)
        self.world.counts["distinct values"] = len(self._known_good)

    def audit_prometheus(self) -> None:
        """Goes through what it has stored since the last time."""
        world, now = self.world, time.time()
        span, self._audited = round(now - self._audited) + 5, now

        def stored(names: str) -> list[tuple[Series, list[tuple[float, float]]]]:
            found = []
            for row in world.prometheus.api("query", query=f'{{__name__=~"{names}"}}[{span}s]', time=now)["result"]:
                labels = {name: text for name, text in row["metric"].items() if name not in ("job", "instance")}
                found.append((Series.of(labels.pop("__name__"), labels), [(at, float(it)) for at, it in row["values"]]))
            return found

        results = stored(f"rankwatch_({'|'.join(STATED)})")
        self._check_values("Prometheus", ((series, value) for series, points in results for _, value in points))
        health = {series.name: dict(points) for series, points in stored("up|scrape_duration_seconds")}
        scrapes = [(at, up, health["scrape_duration_seconds"][at]) for at, up in health.get("up", {}).items()]
        world.fail("no invalid scrape", checks.refused_by_prometheus(scrapes, SCRAPE_SECONDS, world.outages))
        self._prometheus_scrapes.update(at for at, up, _ in scrapes if up)
        world.counts["Prometheus scrapes"] = len(self._prometheus_scrapes)
