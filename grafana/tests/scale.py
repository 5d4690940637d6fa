"""Measures a made-up cluster of real processes in Prometheus and VictoriaMetrics, for docs/sizing.md.

Needs Linux, and prometheus, victoria-metrics and vmalert on the PATH. Exits 1 if a scrape, a rule or a query fails, or
if a query takes over a second once the exporters are stopped.
"""

import argparse
import gzip
import json
import os
import re
import shutil
import signal
import statistics
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from queries import Answer, Json, Query, Session, load
from servers import Server

from .cluster import Cluster
from .live import TELEMETRY, TRAINING, Chosen
from .rules import ALERTS

GPUS = 8
GOAL_SECONDS = 1
PROMETHEUS, VICTORIA, VMALERT = "prometheus", "victoria-metrics", "vmalert"
READER = "reader"
# Beside each dashboard's defaults, the simulator's largest experiments.
CHOICES: dict[str, list[Chosen]] = {
    "layouts": [{}, {"experiment": TRAINING}],
    "collectives": [{}, {"experiment": "node-check"}],
    "windows": [{}, {"experiment": TELEMETRY}],
}


def fetch(url: str, data: bytes | None = None, encoding: str = "identity") -> bytes:
    request = urllib.request.Request(url, data, {"Accept-Encoding": encoding})
    with urllib.request.urlopen(request, timeout=120) as response:
        return bytes(response.read())


def instant(title: str, expr: str) -> Query:
    return Query("rules", title, "", expr, "query", {"query": expr, "time": time.time()})


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def megabytes(server: Server, key: str) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(rf"{key}:\s+(\d+)", status)[0]) * 1024 / 1e6


def kill(*servers: Server) -> None:
    for server in servers:
        server.process.kill()
    for server in servers:
        server.process.wait()


class Fleet(Cluster):
    def __init__(self, root: Path, binary: Path, nvml: Path, data: Path, interval: int) -> None:
        super().__init__(root, binary, nvml)
        self.data, self.interval = data, interval

    def start_stores(self) -> None:
        every = f"{self.interval}s"
        scrapes = [{"job_name": "rankwatch", "static_configs": [{"targets": self.targets()}]}]
        scraping, alerting = self.root / "scraping.yml", self.root / "alerting.yml"
        config: Json = {"global": {"scrape_interval": every}, "scrape_configs": scrapes}
        scraping.write_text(json.dumps(config))
        config["global"]["evaluation_interval"] = "15s"
        alerting.write_text(json.dumps(config | {"rule_files": [str(ALERTS)]}))
        # Even nice, thousands of sensor threads outweigh a server. With setsid, autogroup gives it its own share.
        self.stores[PROMETHEUS] = self.launch.prometheus(
            alerting, self.data / PROMETHEUS, "--web.enable-admin-api", under=["setsid"]
        )
        self.stores[VICTORIA] = self.launch.victoria(
            "setsid",
            VICTORIA,
            f"-promscrape.config={scraping}",
            f"-storageDataPath={self.data / VICTORIA}",
            "-promscrape.maxScrapeSize=1GiB",
            "-search.latencyOffset=5s",
            # Queries are asked more than once.
            "-search.disableCache",
        )
        self.stores[VMALERT] = self.launch.victoria(
            "setsid",
            VMALERT,
            f"-rule={ALERTS}",
            f"-datasource.url={self.stores[VICTORIA].url}",
            f"-remoteWrite.url={self.stores[VICTORIA].url}",
            "-evaluationInterval=15s",
            "-notifier.blackhole",
        )

    def renice_sensors(self, name: str) -> None:
        """With the whole process nice, a scrape waits behind every node's sensors, at times past its timeout."""
        for thread in Path(f"/proc/{self.exporters[name].process.pid}/task").iterdir():
            if not (thread / "comm").read_text().startswith((self.binary.name[:15], "tokio")):
                os.setpriority(os.PRIO_PROCESS, int(thread.name), 19)

    def work(self, seconds: float) -> None:
        """Changes the hardware's values about twice a scrape: at 10 Hz that alone would take over a core."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for node in self.nodes.values():
                node.advance()
            time.sleep(self.interval / 2)

    def number(self, store: str, expr: str) -> float:
        answer = Session(self.stores[store].url).ask(instant("", expr))
        if answer.error or not answer.results:
            sys.exit(f"{store}: {expr}: {answer.error or 'no result'}")
        return float(answer.results[0]["value"][1])

    def own_metric(self, store: str, pattern: str) -> float:
        text = self.stores[store].get("/metrics").text
        return sum(map(float, re.findall(rf"^{pattern}\S* (\S+)$", text, re.MULTILINE)))

    def rules(self, server: str) -> list[Json]:
        return [rule for group in self.stores[server].api("rules")["groups"] for rule in group["rules"]]


def report_exporters(fleet: Fleet) -> None:
    for role, names in (("node", list(fleet.nodes)), (READER, [READER] * (READER in fleet.exporters))):
        if names:
            packed = fetch(f"{fleet.exporters[names[0]].url}/metrics", encoding="gzip")
            text = gzip.decompress(packed)
            series = [line for line in text.splitlines() if not line.startswith(b"#")]
            peak, private = (max(megabytes(fleet.exporters[it], key) for it in names) for key in ("VmHWM", "RssAnon"))
            print(
                f"{role}: {len(series)} series, {len(text)} bytes, {len(packed)} gzipped; "
                f"at most {peak:.1f} MB resident, {private:.1f} MB of it private"
            )
    if fleet.nodes:
        rate = 'rate(rankwatch_sensor_samples_total{sensor="nvidia"}[1m])'
        cores = "sum(rate(process_cpu_seconds_total[1m]))"
        mean, used = (fleet.number(PROMETHEUS, expr) for expr in (f"avg({rate})", cores))
        print(f"exporters: {used:.2f} cores, GPUs sampled at {mean:.1f} Hz")


def scrape_faults(fleet: Fleet, store: str) -> Iterator[str]:
    targets, scrapes, failed, slowest, series = (
        fleet.number(store, expr)
        for expr in (
            "count(up)",
            "sum(count_over_time(up[1d]))",
            "sum(count_over_time(up[1d]) - sum_over_time(up[1d]))",
            "max(max_over_time(scrape_duration_seconds[1d]))",
            "sum(scrape_samples_scraped)",
        )
    )
    print(
        f"{store}: {targets:.0f} targets, {series:.0f} series, {failed:.0f} of {scrapes:.0f} scrapes failed, "
        f"the slowest took {slowest:.2f} s; at most {megabytes(fleet.stores[store], 'VmHWM'):.0f} MB resident"
    )
    if failed or targets != len(fleet.exporters):
        yield f"{store}: scrapes failed or are missing"


def rule_faults(fleet: Fleet, server: str) -> Iterator[str]:
    rules = fleet.rules(server)
    slowest = max(rules, key=lambda rule: rule["evaluationTime"])
    raised = {rule["name"]: len(rule["alerts"]) for rule in rules if rule.get("alerts")}
    print(
        f"{server}: the slowest rule last took {slowest['evaluationTime']:.2f} s ({slowest['name']}); raised {raised}"
    )
    yield from (f"{server}: {rule['name']}: {rule['lastError']}" for rule in rules if rule.get("lastError"))


def ask_all(fleet: Fleet, store: str) -> list[Answer]:
    url = fleet.stores[store].url
    # Asked as well as evaluated, since the hourly rules may not have had their turn.
    answers = [Session(url).ask(instant(rule["name"], rule["query"])) for rule in fleet.rules(PROMETHEUS)]
    for name, board in load().items():
        for chosen in CHOICES.get(name, [{}]):
            answers += Session(url, chosen, scrape_interval=fleet.interval).answers(board)
    return answers


def query_faults(heading: str, answers: list[Answer], is_judged: bool) -> Iterator[str]:
    print(heading)
    for board in dict.fromkeys(answer.query.board for answer in answers):
        own = [answer for answer in answers if answer.query.board == board]
        times = [answer.seconds for answer in own]
        print(
            f"  {board}: {len(own)} queries, {sum(not answer.results for answer in own)} empty, {sum(times):.2f} s in "
            f"all, median {statistics.median(times):.3f} s, slowest {max(times):.2f} s"
        )
    for answer in answers:
        if answer.error:
            yield f"{heading}: {answer.query}: {answer.error}"
        elif answer.seconds > GOAL_SECONDS:
            print(f"  {answer.seconds:.2f} s: {answer.query}")
            if is_judged:
                yield f"{heading}: {answer.query} is slow"


def report_disk(fleet: Fleet) -> None:
    """A snapshot writes Prometheus's head as a block, which is what it keeps once the write-ahead log is gone."""
    name = json.loads(fetch(f"{fleet.stores[PROMETHEUS].url}/api/v1/admin/tsdb/snapshot", b""))["data"]["name"]
    blocks = fleet.data / PROMETHEUS / "snapshots" / name
    samples = sum(json.loads(meta.read_text())["stats"]["numSamples"] for meta in blocks.glob("*/meta.json"))
    chunks = sum(map(size, blocks.glob("*/chunks")))
    sizes: dict[str, tuple[float, ...]] = {PROMETHEUS: (samples, chunks, size(blocks) - chunks)}
    for action in ("force_flush", "force_merge"):
        fetch(f"{fleet.stores[VICTORIA].url}/internal/{action}")
        time.sleep(10)
    sizes[VICTORIA] = tuple(
        fleet.own_metric(VICTORIA, pattern)
        for pattern in ('vm_rows{type="storage/', 'vm_data_size_bytes{type="storage/', 'vm_data_size_bytes{type="index')
    )
    for store, (samples, data, index) in sizes.items():
        print(f"{store}: {samples:.0f} samples, each {data / samples:.3f} bytes and {index / samples:.3f} of index")


def faults(fleet: Fleet, nodes: int, only: str | None, seconds: int) -> Iterator[str]:
    if only != "nodes":
        paths = fleet.simulate("--ranks", str(nodes * GPUS), "--nodes", str(nodes))
        fleet.serve(READER, "--no-sensors", *paths)
    if only != READER:
        for index in range(nodes):
            node = fleet.add_node(f"toy{index:03}", gpus=GPUS, load=0.5 + 0.3 * index / nodes)
            # Or the first nodes leave the last no CPU to start on.
            fleet.exporters[node.name].process.send_signal(signal.SIGSTOP)
            fleet.renice_sensors(node.name)
    for name in fleet.nodes:
        fleet.exporters[name].process.send_signal(signal.SIGCONT)
    fleet.start_stores()
    fleet.work(seconds)
    report_exporters(fleet)
    asked = {store: ask_all(fleet, store) for store in (PROMETHEUS, VICTORIA)}
    for store, answers in asked.items():
        yield from scrape_faults(fleet, store)
        yield from query_faults(f"{store}, beside the exporters", answers, is_judged=False)
    for server in (PROMETHEUS, VMALERT):
        yield from rule_faults(fleet, server)
    # In a real cluster the exporters have their own CPUs. Each query holds its time, so it reads the same samples.
    kill(fleet.stores[VMALERT], *fleet.exporters.values())
    report_disk(fleet)
    for store, answers in asked.items():
        again = [Session(fleet.stores[store].url).ask(answer.query) for answer in answers]
        yield from query_faults(f"{store}, exporters stopped", again, is_judged=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m tests.scale", description=__doc__)
    parser.add_argument("binary", type=Path, help="rankwatch, with examples/simulate beside it")
    parser.add_argument("nvml", type=Path, help="libfake_nvml.so")
    parser.add_argument("--nodes", type=int, default=200, help="each has 8 GPUs and 8 ranks; default: 200")
    parser.add_argument("--only", choices=("nodes", READER), help="start one role, to see its share of the disk")
    parser.add_argument("--interval", type=int, default=15, metavar="SECONDS", help="between scrapes; default: 15")
    parser.add_argument("--seconds", type=int, default=300, help="of scraping before the queries; default: 300")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which the stores' data stays")
    args = parser.parse_args()
    if args.nodes < 4 or args.interval < 1 or args.seconds < 60:
        parser.error("the least is 4 nodes, an interval of 1, and 60 seconds")
    if args.keep and args.keep.exists():
        parser.error(f"{args.keep} exists")
    programs = (PROMETHEUS, VICTORIA, VMALERT, args.binary, args.binary.parent / "examples/simulate")
    if missing := [str(program) for program in programs if not shutil.which(program)]:
        parser.error(f"cannot find {', '.join(missing)}")
    if not args.nvml.is_file():
        parser.error(f"cannot find {args.nvml}")
    # A terminal's signals do not reach the servers, so only unwinding ends them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    # The fake NVML reads a file on every call.
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as root,
        tempfile.TemporaryDirectory() as data,
        Fleet(Path(root), args.binary.resolve(), args.nvml.resolve(), args.keep or Path(data), args.interval) as fleet,
    ):
        found = list(faults(fleet, args.nodes, args.only, args.seconds))
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
