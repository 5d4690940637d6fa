"""Queries, transformations and field settings, which the SDK leaves as untyped options."""

from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import dashboard, prometheus
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from .board import DATASOURCE

Transformation = model.DataTransformerConfig
# The colour of the lowest values, and each further one with the value at which it starts.
Steps = Sequence[tuple[float | None, str]]

# In a table or a figure, red and orange mean trouble, and blue is a plain amount.
GOOD, WARNING, BAD, AMOUNT, MUTED, PLAIN = "green", "dark-orange", "red", "blue", "#8e8e9a", "transparent"
SLOWDOWN: Steps = ((None, PLAIN), (1.1, WARNING), (1.25, BAD))
ANY_IS_BAD: Steps = ((None, PLAIN), (0.5, BAD))
RATIO, TIMES, COUNT, AGE = "percentunit", "suffix:x", "locale", "dtdurations"


def query(expr: str, position: int = 0) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATASOURCE).ref_id(chr(ord("A") + position)).expr(expr)


def rows(expr: str, position: int = 0) -> prometheus.Dataquery:
    return query(expr, position).instant().format(PromQueryFormat.TABLE)


def thresholds(steps: Steps) -> dashboard.ThresholdsConfig:
    colors = [model.Threshold(value, color) for value, color in steps]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(colors)


def words(meanings: Mapping[str, tuple[str, str]]) -> model.ValueMap:
    """Shows each value as a text in a colour."""
    return model.ValueMap({value: model.ValueMappingResult(text, color) for value, (text, color) in meanings.items()})


def blank() -> model.SpecialValueMap:
    """Without this, a missing value takes the colour of the lowest."""
    result = model.ValueMappingResult("-", PLAIN)
    return model.SpecialValueMap(model.DashboardSpecialValueMapOptions(model.SpecialValueMatch.NULL_AND_NAN, result))


def settings(values: Mapping[str, object]) -> list[model.DynamicConfigValue]:
    return [model.DynamicConfigValue(name, value) for name, value in values.items() if value is not None]


def fixed(color: str) -> dict[str, str]:
    return {"mode": "fixed", "fixedColor": color}


def sort(field: str, descending: bool = False) -> Transformation:
    return Transformation("sortBy", options={"sort": [{"field": field, "desc": descending}]})


def convert(field: str, kind: str) -> Transformation:
    return Transformation(
        "convertFieldType", options={"conversions": [{"targetField": field, "destinationType": kind}]}
    )


def arrange(order: Sequence[str], drop: Sequence[str] = ()) -> Transformation:
    positions = {name: position for position, name in enumerate(order)}
    return Transformation("organize", options={"indexByName": positions, "excludeByName": dict.fromkeys(drop, True)})


def pivot(row: str, column: str, order: str) -> tuple[str, list[Transformation]]:
    """Makes a field for each value of `column`. Gives the name of the field that `row` becomes, and the steps.

    The order of the rows is by `number`, by `name`, or from the `lowest` or `highest` value.
    """
    key = f"{row}\\{column}"
    options = {"rowField": row, "columnField": column, "valueField": "Value", "emptyValue": "null"}
    matrix = Transformation("groupingToMatrix", options=options)
    # Rows and columns come out in the order of their first value.
    return key, {
        "number": [sort(column), matrix, convert(key, "number"), sort(key)],
        "name": [sort(column), matrix, sort(key)],
        "lowest": [sort("Value"), matrix],
        "highest": [sort("Value", descending=True), matrix],
    }[order]
