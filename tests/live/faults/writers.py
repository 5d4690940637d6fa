"""Jobs that append to, rewrite, rotate and delete their files, and the record of what they wrote."""

import bisect
import contextlib
import math
import shutil
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from io import FileIO
from pathlib import Path
from random import Random

from . import formats
from .formats import IDENTITY, STATED, Lines, Number, Piece


class Model:
    """Every value that each series has had in a file. A value is entered before it is written."""

    def __init__(self) -> None:
        self._values: dict[tuple[str, ...], list[float]] = defaultdict(list)
        self._lock = threading.Lock()

    @staticmethod
    def _place(experiment: str, file: str) -> tuple[str, str]:
        """A rotated file takes its values with it."""
        return experiment, file.removesuffix(".1")

    def enter(self, experiment: str, file: str, number: Number, length: int | None = None) -> None:
        """With a `length`, the file ends after that many of the number's characters."""
        with contextlib.suppress(ValueError), self._lock:
            value = float(number.text[:length]) * number.scale
            bisect.insort(self._values[self._place(experiment, file) + number.series], value)

    @staticmethod
    def covers(name: str, labels: Mapping[str, str]) -> bool:
        metric = name.removeprefix("rankwatch_")
        return metric in STATED and (metric, labels.get("stat")) != ("rank_timer_seconds", "avg")

    def was_written(self, name: str, labels: Mapping[str, str], value: float) -> bool:
        place = self._place(labels.get("experiment", ""), labels.get("file", ""))
        series = (name.removeprefix("rankwatch_"), *(labels[label] for label in IDENTITY if label in labels))
        with self._lock:
            values = self._values.get(place + series, [])
            at = bisect.bisect(values, value)
            return any(math.isclose(value, near, rel_tol=1e-10) for near in values[max(at - 1, 0) : at + 1])


class Writer:
    """One file. Every action leaves it cut at a random byte, or at the end of a line."""

    def __init__(
        self, model: Model, random: Random, path: Path, experiment: str, content: Callable[[Random], Lines], rows=6
    ) -> None:
        self.model, self.random, self.path, self.experiment = model, random, path, experiment
        self._content, self._rows = content, rows
        self._file: FileIO | None = None
        self._start_over()

    def _start_over(self) -> None:
        self.close()
        self._lines = self._content(self.random)
        self._line: list[Piece] = []
        self._unwritten = b""

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _take(self, lines: int) -> bytes:
        """The rest of the current line, and this many more, of which the last may be cut."""
        taken = self._unwritten
        for _ in range(lines):
            self._line = next(self._lines)
            for piece in self._line:
                if isinstance(piece, Number):
                    self.model.enter(self.experiment, self.path.name, piece)
            text = b"".join(map(_encoded, self._line))
            taken += text
        # Most numbers stand near the end of their line.
        left = self.random.choice((0, self.random.randrange(len(text)), self.random.randrange(min(len(text), 12))))
        end = len(text) - left
        for piece in self._line:
            if isinstance(piece, Number) and 0 < end < len(piece.text):
                self.model.enter(self.experiment, self.path.name, piece, end)
            end -= len(_encoded(piece))
        self._unwritten = text[len(text) - left :]
        return taken[: len(taken) - left]

    def append(self, lines: int = 0) -> None:
        self.path.parent.mkdir(exist_ok=True)
        self._file = self._file or FileIO(self.path, "a")
        self._file.write(self._take(lines or self.random.randint(1, 3)))
        if self.random.random() < 0.5:
            self.close()

    def rewrite(self) -> None:
        self.truncate()
        self.append(self.random.randint(1, self._rows))

    def truncate(self) -> None:
        self._start_over()
        self.path.parent.mkdir(exist_ok=True)
        self.path.write_bytes(b"")

    def replace(self) -> None:
        self._start_over()
        self.path.parent.mkdir(exist_ok=True)
        draft = self.path.with_name(f"{self.path.name}.tmp")
        draft.write_bytes(self._take(self.random.randint(1, self._rows)))
        draft.replace(self.path)

    def rotate(self) -> None:
        self._start_over()
        with contextlib.suppress(FileNotFoundError):
            self.path.replace(f"{self.path}.1")

    def rotate_by_copy(self) -> None:
        # Through a draft, since a copy under way would be cut at bytes that the model does not know.
        with contextlib.suppress(FileNotFoundError):
            Path(shutil.copy(self.path, f"{self.path}.tmp")).replace(f"{self.path}.1")
        self.truncate()

    def delete(self) -> None:
        self._start_over()
        self.path.unlink(missing_ok=True)
        Path(f"{self.path}.1").unlink(missing_ok=True)


def _encoded(piece: Piece) -> bytes:
    return (piece.text if isinstance(piece, Number) else piece).encode()


class Writers:
    WEIGHTS = (
        ("append", 160),
        ("rewrite", 8),
        ("truncate", 3),
        ("replace", 8),
        ("rotate", 5),
        ("rotate_by_copy", 3),
        ("delete", 4),
        ("delete_folder", 1),
    )

    def __init__(self, model: Model, random: Random, folders: Mapping[str, Path], disposable: str) -> None:
        """`folders` maps each experiment to where its files are written. One of them is deleted now and then."""
        self.done = Counter()
        self._random, self._disposable = random, folders[disposable]
        self._writers = [
            Writer(model, random, folder / name, experiment, content)
            for experiment, folder in folders.items()
            for name, content in formats.FILES.items()
        ]
        for writer in self._writers:
            writer.append(8)
        experiment, folder = next(iter(folders.items()))
        self._writers.append(Writer(model, random, folder / "wide.csv", experiment, formats.wide_peak_memory, 600))
        self._writers[-1].append(400)

    def step(self) -> None:
        action = self._random.choices(*zip(*self.WEIGHTS, strict=True))[0]
        self.done[action] += 1
        if action != "delete_folder":
            return getattr(self._random.choice(self._writers), action)()
        for writer in self._writers:
            if writer.path.parent == self._disposable:
                writer.delete()
        with contextlib.suppress(FileNotFoundError):
            self._disposable.rmdir()
