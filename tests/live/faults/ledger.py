"""The windows that were marked, and the rows that were stored for them."""

import csv
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

NODE = "node1"

# The fake GPUs never change, so neither can a mean, but for rounding in a window of a millisecond.
CONSTANTS = {"sm_active": 0.4, "tensor_active": 0.1, "power_w": 300}


@dataclass
class Window:
    name: str
    # Unix milliseconds.
    start: int | None = None
    # A kill or a clock step came before its row, so a row that says the node was absent will do.
    is_upset: bool = False
    # `window stop` met the full disk, and could not write such a row.
    stop_failed: bool = False


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._texts: dict[Path, str] = {}
        self._waiting: list[Window] = []
        self._lock = threading.Lock()
        self.own: set[tuple[str, int]] = set()
        self.absent: set[tuple[str, int]] = set()

    def expect(self, window: Window) -> None:
        with self._lock:
            self._waiting.append(window)

    def cancel(self, window: Window) -> None:
        with self._lock:
            self._waiting = [other for other in self._waiting if other is not window]

    def upset(self) -> None:
        with self._lock:
            for window in self._waiting:
                window.is_upset = True

    def read(self) -> list[str]:
        """Takes note of new rows, and complains of any that are gone, changed, torn, repeated or untrue."""
        with self._lock:
            paths = self._texts.keys() | set(self._folder.glob("[!.]*.csv"))
            complaints = [complaint for path in paths for complaint in self._read(path)]
            self._waiting = [window for window in self._waiting if (window.name, window.start) not in self.own]
            return complaints

    def _read(self, path: Path) -> Iterator[str]:
        known, text = self._texts.get(path, ""), path.read_text() if path.exists() else ""
        self._texts[path] = text
        if text == known:
            return
        if not text.startswith(known) or not text.endswith("Z\n"):
            yield f"{path.name} lost or tore a row"
            return
        header, *lines = text.splitlines()
        stored = self.own if path.name == f"{NODE}.csv" else self.absent
        for row in csv.DictReader([header, *lines[max(known.count("\n") - 1, 0) :]]):
            window = row["window"], round(datetime.fromisoformat(row["start"]).timestamp() * 1000)
            if window in stored:
                yield f"{path.name} has {window} twice"
            if any(abs(float(row[column] or value) / value - 1) > 0.01 for column, value in CONSTANTS.items()):
                yield f"{path.name} has what no GPU said: {row}"
            stored.add(window)

    def missing(self) -> Iterator[str]:
        """For a time at which every window has been stopped."""
        with self._lock:
            waiting = list(self._waiting)
        for window in waiting:
            if not (window.is_upset and (window.stop_failed or (window.name, window.start) in self.absent)):
                yield f"no row for {window}"

    def close(self) -> None:
        with self._lock:
            self._waiting.clear()
