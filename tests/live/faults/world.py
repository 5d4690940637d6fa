"""The exporter and everything around it: folders, mounts, GPUs, a clock, a receiver and Prometheus."""

import contextlib
import mmap
import os
import subprocess
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from receiver import GrpcReceiver
from samples import Samples, Scrape
from servers import environment, wait_for
from support import RANKWATCH, Case, job, write

from . import sandbox
from .checks import Outages, Usage
from .formats import Number
from .ledger import NODE, Ledger, Window
from .remote import RemoteMount
from .writers import Model

# The network is the run's own, so these are free, also while their servers are down.
PORT, RECEIVER = 19410, "127.0.0.1:4317"

# How long anything may take that must happen in the end.
PATIENCE = 90
SCRAPE_SECONDS = 1

# Without capabilities, permissions bind the exporter although it is the namespace's root.
UNPRIVILEGED = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")


class World:
    def __init__(self, case: Case) -> None:
        self.case, self.started = case, time.monotonic()
        self.model, self.outages = Model(), Outages()
        self.counts, self.failures = Counter(), defaultdict(list)
        # The newest scrape, and when it was asked for.
        self.latest: tuple[float, Samples] = (0, Samples())
        self.is_restarting = False

        self.results, self.windows = case.folder / "results", case.folder / "windows"
        self.folders = {name: self.results / name for name in ("local", "locked", "scratch")}
        self.folders["remote"] = case.folder / "server"
        for folder in (*self.folders.values(), self.results / "remote", self.windows):
            folder.mkdir(parents=True)
        sandbox.mount("tmpfs", self.windows, "size=32m")
        self.ledger = Ledger(self.windows)
        self.remote = RemoteMount(self.folders["remote"], self.results / "remote")
        self.spawn("the mount", self.remote.serve)

        self._node = case.folder / "node"
        for index in (0, 1):
            self.set_gpu(index)
        (self._node / "proc").symlink_to("/proc")
        self._env = self._preload_clock()
        self.start_receiver()

    def _preload_clock(self) -> dict[str, Path]:
        library, step = self.case.folder / "clock.so", self.case.write("clock-step", bytes(8))
        source = Path(__file__).with_name("clock.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-o", library, source, "-ldl"], check=True)
        with step.open("r+b") as file:
            self._step = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")
        return {"LD_PRELOAD": library, "CLOCK_STEP": step}

    def say(self, text: str) -> None:
        print(f"{time.monotonic() - self.started:7.1f} s  {text}", flush=True)

    def fail(self, check: str, complaints: Iterable[str]) -> None:
        for complaint in complaints:
            if complaint not in self.failures[check]:
                self.failures[check].append(complaint)
                if len(self.failures[check]) <= 20:
                    self.say(f"FAILED {check}: {complaint}")

    def spawn(self, name: str, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=work, name=name, daemon=True)
        thread.start()
        return thread

    def start_exporter(self) -> None:
        env = self._env | self.receiver.env | {"OTEL_METRIC_EXPORT_INTERVAL": 2000}
        args = [self.results, self.windows, "--node", NODE, "--windows", self.windows]
        self.exporter = self.case.serve(*args, env=env, node=self._node, port=PORT, under=UNPRIVILEGED, ready=False)
        wait_for("the first scan", lambda: "ready: serving" in self.exporter.log(), PATIENCE)

    def start_prometheus(self) -> None:
        every = f"{SCRAPE_SECONDS}s"
        target = job("rankwatch", self.exporter, scrape_interval=every, scrape_timeout=every)
        self.prometheus = self.case.prometheus({"scrape_configs": [target]})

    def start_receiver(self) -> None:
        self.receiver = GrpcReceiver(self.case, address=RECEIVER)

    def set_gpu(self, index: int, words: str = "") -> None:
        write(self._node / f"nvml/gpu{index}", f"gpm=1 {words}")

    def set_clock(self, ahead: int) -> None:
        self._step[0] = ahead
        self.ledger.upset()

    @contextlib.contextmanager
    def outage(self) -> Iterator[None]:
        span = [time.time(), float("inf")]
        self.outages.spans.append(span)
        try:
            yield
        finally:
            span[1] = time.time()

    def until(self, what: str, holds: Callable[[Samples], object] = bool) -> Samples:
        """The first scrape from now on of which this holds."""
        deadline, seen = time.monotonic() + PATIENCE, time.monotonic()
        while time.monotonic() < deadline:
            asked, scrape = self.latest
            if asked > seen and holds(scrape):
                return scrape
            seen = max(seen, asked)
            time.sleep(0.1)
        raise TimeoutError(f"no scrape in {PATIENCE} s showed {what}")

    def probe(self, name: str, experiment: str = "probes") -> None:
        """Shows that the exporter goes on: a row that is written now gets served."""
        value, file = round(time.monotonic() * 1000), f"{name}.csv"
        self.model.enter(experiment, file, Number(str(value), ("rank_memory_peak_bytes", name, "0"), 2**20))
        write(self.results / experiment / file, f"optimization_config,rank_id,peak_memory_mb\n{name},0,{value}\n")
        self.until(
            "a row written meanwhile",
            lambda scrape: value * 2**20 in scrape.select("rankwatch_rank_memory_peak_bytes", file=file).values(),
        )

    def run(self, *args: object) -> subprocess.CompletedProcess:
        command = [*UNPRIVILEGED, RANKWATCH, *map(str, args)]
        return subprocess.run(command, env=environment(self._env), capture_output=True, text=True, timeout=PATIENCE)

    def dump(self) -> Scrape:
        done = self.run("dump", self.results, self.windows)
        assert done.returncode == 0, f"dump failed: {done.stderr}"
        return Scrape(done.stdout)

    def _mark(self, action: str, window: Window, *flags: str) -> bool:
        done = self.run("window", action, window.name, "--windows", self.windows, *flags)
        assert done.returncode == 0 or "No space left" in done.stderr, f"window {action} failed: {done.stderr}"
        return done.returncode == 0

    @contextlib.contextmanager
    def window(self, name: str) -> Iterator[None]:
        window = Window(name)
        self.ledger.expect(window)
        if is_open := self._mark("start", window, "--nodes", NODE):
            (mark,) = self.windows.glob(f".marks/[0-9]*-.{name}")
            window.start = int(mark.name.partition("-")[0])
            self.counts["windows marked"] += 1
        else:
            self.ledger.cancel(window)
        try:
            yield
        finally:
            window.stop_failed = is_open and not self._mark("stop", window)

    @property
    def proc(self) -> Path:
        return Path(f"/proc/{self.exporter.process.pid}")

    def status(self, field: str) -> str:
        return (self.proc / "status").read_text().partition(f"\n{field}:")[2].split()[0]

    def handles(self) -> dict[int, str]:
        found = {}
        for link in (self.proc / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                found[int(link.name)] = os.readlink(link)
        return found

    def notifications(self) -> int:
        """The exporter's inotify handle."""
        (number,) = (number for number, target in self.handles().items() if target == "anon_inode:inotify")
        return number

    def watched_inodes(self) -> list[int]:
        words = (self.proc / f"fdinfo/{self.notifications()}").read_text().partition("inotify")[2].split()
        return [int(word[4:], 16) for word in words if word.startswith("ino:")]

    def usage(self) -> Usage:
        """The least of several readings, since a scrape or a read in progress holds some of each."""
        readings = []
        for _ in range(5):
            memory, threads = int(self.status("RssAnon")) / 1024, int(self.status("Threads"))
            readings.append((round(memory, 1), len(self.handles()), threads, len(self.watched_inodes())))
            time.sleep(0.11)
        return Usage(*map(min, zip(*readings, strict=True)))
