"""What must hold, whatever the faults. Each check gives its complaints, and none if all is well."""

import gzip
import math
import re
import statistics
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from samples import Samples, Scrape, Series

from .writers import Model

NOT_FROM_FILES = (
    "process_",
    *(f"rankwatch_{it}_" for it in ("gpu", "fabric", "disk", "host", "clock", "sensor", "windows", "otlp")),
    *(f"rankwatch_{it}_" for it in ("heartbeat", "last_scan", "build")),
)

LABEL = r'[a-zA-Z_]\w*="(?:[^"\\]|\\[\\"n])*+"'
LINE = re.compile(rf"# (HELP|TYPE) \w+ .+|[a-zA-Z_]\w*(\{{{LABEL}(,{LABEL})*\}})? \S+", re.ASCII)


class InvalidScrape(Exception):
    pass


def parse(body: bytes, is_gzipped: bool, is_open_metrics: bool) -> Scrape:
    try:
        text = (gzip.decompress(body) if is_gzipped else body).decode()
        if not text.endswith("\n# EOF\n" if is_open_metrics else "\n"):
            raise InvalidScrape(f"it is cut off after {text[-60:]!r}")
        text = text.removesuffix("# EOF\n") if is_open_metrics else text
        if odd := [line for line in text[:-1].split("\n") if not LINE.fullmatch(line)]:
            raise InvalidScrape(f"{odd} are malformed")
        scrape = Scrape(text)
    except (AssertionError, EOFError, OSError, ValueError, zlib.error) as error:
        raise InvalidScrape(f"it cannot be parsed: {error!r}") from error
    if text.count("\n# TYPE ") + text.startswith("# TYPE ") != len(scrape.types):
        raise InvalidScrape("a family is declared twice")
    if untyped := [name for name in scrape.names() if not {name, name.removesuffix("_total")} & scrape.types.keys()]:
        raise InvalidScrape(f"{untyped} have no type")
    if odd := [show(series) for series, value in scrape.items() if not math.isfinite(value)]:
        raise InvalidScrape(f"{odd} are not finite")
    return scrape


def show(series: Series) -> str:
    return f"{series.name}{dict(sorted(series.labels))}"


def stated(samples: Iterable[tuple[Series, float]]) -> list[tuple[Series, float]]:
    return [(series, value) for series, value in samples if Model.covers(series.name, dict(series.labels))]


def never_written(model: Model, samples: Iterable[tuple[Series, float]]) -> Iterator[str]:
    for series, value in samples:
        if not model.was_written(series.name, dict(series.labels), value):
            yield f"{show(series)} = {value!r}"


class Outages:
    """The spans of Unix time in which a scrape may be refused."""

    def __init__(self) -> None:
        self.spans: list[list[float]] = []

    def excuse(self, start: float, end: float) -> bool:
        return any(start <= until and since <= end for since, until in self.spans)


def refused_by_prometheus(
    scrapes: Iterable[tuple[float, float, float]], timeout: float, outages: Outages
) -> Iterator[str]:
    """Takes the time, `up` and duration of each. A scrape that timed out is late, not invalid."""
    for time, up, seconds in scrapes:
        # A sample has the time at which its scrape was due, and a busy Prometheus starts it later.
        if not up and seconds < 0.9 * timeout and not outages.excuse(time, time + seconds + timeout):
            yield f"Prometheus had up = 0 at {time:.1f}, after {seconds:.3f} s"


def differences(served: Samples, dumped: Samples) -> Iterator[str]:
    for series in served.keys() | dumped.keys():
        if not series.name.startswith(NOT_FROM_FILES) and served.get(series) != dumped.get(series):
            yield f"{show(series)}: serve has {served.get(series)}, dump has {dumped.get(series)}"


def still_faulty(scrape: Samples) -> Iterator[str]:
    healthy = {"sensor_up": 1, "windows_folder_up": 1, "windows_unstored": 0}
    for series, value in scrape.items():
        if healthy.get(series.name.removeprefix("rankwatch_"), value) != value:
            yield f"{show(series)} = {value}"


class Usage(NamedTuple):
    memory_mib: float
    handles: float
    threads: float
    watches: float


# What the last third may exceed the first by. The hour of samples that a node keeps takes some of the memory,
# and up to three folders are gone, or only polled, at a time.
ALLOWED_GROWTH = Usage(memory_mib=8, handles=2, threads=2, watches=3)


def thirds(usages: Sequence[Usage]) -> tuple[Usage, Usage]:
    """The medians of the first and of the last third."""
    count = max(len(usages) // 3, 1)
    first, last = (Usage(*map(statistics.median, zip(*it, strict=True))) for it in (usages[:count], usages[-count:]))
    return first, last


def growth(usages: Sequence[Usage]) -> Iterator[str]:
    for name, first, last, allowed in zip(Usage._fields, *thirds(usages), ALLOWED_GROWTH, strict=True):
        if last > first + allowed:
            yield f"{name} went from {first:g} to {last:g}"
