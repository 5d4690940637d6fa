"""The run: rounds of faults among busy writers, each followed by a calm in which everything must agree."""

import itertools
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from random import Random

from . import checks
from .injections import ALONGSIDE, IN_TURN, kill
from .observer import Observer
from .world import PATIENCE, World
from .writers import Writers

WRITES_PER_SECOND = 15

Fault = Callable[[World, Random], None]


class Run:
    def __init__(self, world: World, seed: int) -> None:
        self.world, self.seed = world, seed
        self.writers = Writers(world.model, self._random("writers"), world.folders, disposable="scratch")
        self.observer = Observer(world)
        self.bites = Counter()
        # After each round of the process that is running now.
        self.usages: list[checks.Usage] = []

    def _random(self, *purpose: object) -> Random:
        """One for each actor, so that its choices do not depend on the others' timing."""
        return Random(repr((self.seed, *purpose)))

    def go(self, seconds: float) -> None:
        world = self.world
        world.start_exporter()
        world.start_prometheus()
        world.spawn("the observer", self.observer.watch)
        for number in itertools.count(1):
            elapsed = time.monotonic() - world.started
            if elapsed >= seconds and len(self.usages) >= 2:
                break
            # One process lives through the rest, or a kill would hide any leak.
            may_kill = number == 1 or elapsed < seconds / 4
            if may_kill:
                self.usages.clear()
            self._storm(number, [fault for fault in IN_TURN if may_kill or fault is not kill])
            self._calm()
            self.usages.append(world.usage())
            world.say(f"round {number}: {self.usages[-1]}")
        self._conclude()

    def _storm(self, number: int, in_turn: list[Fault]) -> None:
        world, random, over = self.world, self._random("round", number), threading.Event()
        random.shuffle(in_turn)
        if number == 1:
            # A short run takes its first reading of memory after this round, and from a process that has seen it all.
            in_turn.sort(key=lambda fault: fault is not kill)
        lanes = [(0, in_turn), *((random.uniform(0, 6), [fault]) for fault in ALONGSIDE)]
        jobs = [
            world.spawn("the writers", partial(self._write, over)),
            world.spawn("the windows", partial(self._mark_windows, self._random("windows", number), over)),
        ]
        for thread in [world.spawn("a fault", partial(self._inject, number, *lane)) for lane in lanes]:
            thread.join()
        over.set()
        for thread in jobs:
            thread.join()

    def _write(self, over: threading.Event) -> None:
        while not over.wait(1 / WRITES_PER_SECOND):
            self.writers.step()

    def _mark_windows(self, random: Random, over: threading.Event) -> None:
        while not over.is_set():
            with self.world.window(f"w{random.randrange(4)}"):
                over.wait(random.choice((0.1, 1, 4)))
            over.wait(0.5)

    def _inject(self, number: int, delay: float, faults: list[Fault]) -> None:
        time.sleep(delay)
        for fault in faults:
            try:
                fault(self.world, self._random(fault.__name__, number))
                self.bites[fault.__name__] += 1
            except Exception:
                self.world.fail(fault.__name__, [f"in round {number}: {traceback.format_exc(limit=-2)}"])

    def _calm(self) -> None:
        world = self.world
        self._eventually("serve equal to dump", lambda: checks.differences(world.until("anything"), world.dump()))
        self._eventually("recovery", lambda: checks.still_faulty(world.until("anything")))
        self._eventually("no stored window lost", world.ledger.missing)
        world.ledger.close()
        self.observer.audit_prometheus()
        world.counts["comparisons with dump"] += 1

    def _eventually(self, check: str, find_complaints: Callable[[], Iterable[str]]) -> None:
        deadline = time.monotonic() + PATIENCE
        while (complaints := sorted(find_complaints())) and time.monotonic() < deadline:
            time.sleep(1)
        self.world.fail(check, complaints)

    def _conclude(self) -> None:
        world = self.world
        world.fail("flat memory and handle counts", checks.growth(self.usages))
        logs = (log.read_text(errors="replace") for log in Path(world.case.logs).iterdir() if log.is_file())
        world.fail("no panic", (line for log in logs for line in log.splitlines() if "panicked" in line))
        world.counts["windows stored"] = len(world.ledger.own)
        faults = [fault.__name__ for fault in (*IN_TURN, *ALONGSIDE)]
        world.fail("every fault bit", (f"{name} never did" for name in faults if not self.bites[name]))
        evidence = ("own scrapes", "Prometheus scrapes", "OTLP requests", "distinct values", "windows stored")
        world.fail("something was checked", (f"no {name}" for name in evidence if not world.counts[name]))

        first, last = checks.thirds(self.usages)
        for title, counts in (("Faults", self.bites), ("Writes", self.writers.done), ("Checked", world.counts)):
            print(f"{title}: " + ", ".join(f"{name} {count}" for name, count in sorted(counts.items())))
        print(f"First third of the last process: {first}\nLast third: {last}")
