"""Series and their values, and the parser of a scrape."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]+|\\.)*+)"')


class Series(NamedTuple):
    name: str
    labels: frozenset[tuple[str, str]]

    @classmethod
    def of(cls, name: str, labels: Mapping[str, str]) -> Self:
        return cls(name, frozenset(labels.items()))


class Samples(dict[Series, float]):
    def select(self, name: str, /, **labels: str) -> "Samples":
        return Samples({key: value for key, value in self.items() if key.name == name and labels.items() <= key.labels})

    def one(self, name: str, /, **labels: str) -> float:
        values = list(self.select(name, **labels).values())
        assert len(values) == 1, f"{name} {labels} has the values {values}"
        return values[0]

    def names(self) -> set[str]:
        return {series.name for series in self}


class Scrape(Samples):
    def __init__(self, text: str) -> None:
        self.text, self.types, self.helps = text, dict[str, str](), dict[str, str]()
        for line in text.split("\n"):
            if line.startswith("#"):
                _, keyword, name, words = line.split(" ", 3)
                {"TYPE": self.types, "HELP": self.helps}[keyword][name] = unescape(words)
            elif line:
                sample = SAMPLE.fullmatch(line)
                assert sample, f"not a sample: {line}"
                name, labels, value = sample.groups("")
                series = Series.of(name, {key: unescape(text) for key, text in LABEL.findall(labels)})
                assert series not in self, f"repeated: {line}"
                self[series] = float(value)


def unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], text) if "\\" in text else text
