"""Tables that list the worst first, and heat tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.models import common as kinds

from .fields import (
    AMOUNT,
    COUNT,
    Steps,
    Transformation,
    arrange,
    blank,
    fixed,
    pivot,
    rows,
    settings,
    sort,
    thresholds,
    words,
)
from .promql import among

Meanings = Mapping[str, tuple[str, str]]


@dataclass(frozen=True)
class Label:
    name: str
    title: str
    width: int | None = None
    link: Mapping[str, str] | None = None
    meanings: Meanings | None = None


@dataclass(frozen=True)
class Value:
    title: str
    expr: str
    unit: str = COUNT
    decimals: int | None = None
    steps: Steps | None = None
    meanings: Meanings | None = None
    is_gauge: bool = False
    width: int | None = None


def _coloring(steps: Steps | None, meanings: Meanings | None) -> dict[str, object]:
    return {
        "custom.cellOptions": {"type": "color-background", "mode": "basic"} if steps or meanings else None,
        "thresholds": thresholds(steps).build() if steps else None,
        # A cell would otherwise repeat the text that is meant for an empty panel.
        "noValue": "-",
        "mappings": [words(meanings), blank()] if meanings else [blank()],
    }


def _table(title: str, about: str, empty: str) -> table.Panel:
    panel = table.Panel().title(title).description(about).no_value(empty)
    return panel.cell_height(kinds.TableCellHeight.SM).min_width(70)


def ranking(
    title: str,
    about: str,
    worst: str,
    labels: Sequence[Label],
    values: Sequence[Value],
    empty: str,
    limit: int = 100,
    keys: str = "",
) -> table.Panel:
    """A row for each of the highest series of `worst`, which has the `labels` and no others.

    Each value is a query of its own that is joined on `keys`, by default all the labels.
    """
    top = f"topk({limit}, {worst})"
    keys = keys or ", ".join(label.name for label in labels)
    exprs = [top, *(among(value.expr, keys, top) for value in values)]
    # Grafana numbers the value fields only if there are several.
    order, *fields = [f"Value #{chr(ord('A') + position)}" if values else "Value" for position in range(len(exprs))]
    steps = [
        Transformation("merge", options={}),
        sort(order, descending=True),
        arrange([*(label.name for label in labels), *fields], drop=["Time", order]),
    ]
    panel = _table(title, about, empty).unit("string").transformations(steps)
    panel.targets([rows(expr, position) for position, expr in enumerate(exprs)])
    for label in labels:
        look = {"displayName": label.title, "custom.width": label.width, "links": label.link and [label.link]}
        panel.override_by_name(label.name, settings(look | _coloring(None, label.meanings)))
    for field, value in zip(fields, values, strict=True):
        cell = {"displayName": value.title, "unit": value.unit, "decimals": value.decimals, "custom.width": value.width}
        gauge = {"custom.cellOptions": {"type": "gauge", "mode": "basic"}, "color": fixed(AMOUNT), "min": 0, "max": 1}
        coloring = _coloring(value.steps, value.meanings)
        panel.override_by_name(field, settings(cell | coloring | (gauge if value.is_gauge else {})))
    return panel


def heat(value: Value, about: str, row: Label, column: str, order: str, empty: str) -> table.Panel:
    """A cell for each pair of two labels. Without steps or meanings, a higher value has a stronger blue."""
    key, steps = pivot(row.name, column, order)
    panel = _table(value.title, about, empty).with_target(rows(value.expr)).transformations(steps).unit(value.unit)
    cells = _coloring(value.steps, value.meanings) | {"decimals": value.decimals, "custom.align": "center"}
    if not value.steps and not value.meanings:
        cells["custom.cellOptions"] = {"type": "color-background", "mode": "basic"}
        cells |= {"color": {"mode": "continuous-blues"}, "min": 0, "max": 1 if value.unit == "percentunit" else None}
    panel.override_by_field_type("number", settings(cells))
    return panel.override_by_name(
        key, settings({"displayName": row.title, "unit": "string", "custom.width": row.width})
    )
