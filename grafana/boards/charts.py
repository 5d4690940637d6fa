"""Single figures, lines over time, curves and bars."""

from collections.abc import Mapping

from grafana_foundation_sdk.builders import barchart, common, stat, timeseries, trend
from grafana_foundation_sdk.models import common as kinds

from .fields import (
    AMOUNT,
    BAD,
    COUNT,
    GOOD,
    MUTED,
    Steps,
    Transformation,
    arrange,
    convert,
    fixed,
    pivot,
    query,
    rows,
    settings,
    sort,
    thresholds,
)

DASHED = {"custom.lineStyle": {"fill": "dash", "dash": [6, 6]}, "color": fixed(MUTED)}
# A tooltip would otherwise repeat, at each gap, the text that is meant for an empty panel.
GAPS = {"noValue": "-"}
NONE_IS_GOOD: Steps = ((None, GOOD), (1, BAD))


def _legend() -> common.VizLegendOptions:
    legend = common.VizLegendOptions().show_legend(True).placement(kinds.LegendPlacement.BOTTOM)
    return legend.display_mode(kinds.LegendDisplayMode.LIST)


def _tooltip() -> common.VizTooltipOptions:
    return common.VizTooltipOptions().mode(kinds.TooltipDisplayMode.MULTI).sort(kinds.SortOrder.DESCENDING)


def figure(
    title: str,
    about: str,
    expr: str,
    unit: str = COUNT,
    steps: Steps = ((None, "text"),),
    name: str = "",
    empty: str = "-",
) -> stat.Panel:
    """One number or, given a legend as `name`, the labels of its series."""
    panel = (
        stat.Panel()
        .title(title)
        .description(about)
        .with_target(query(expr).instant().legend_format(name or title))
        .unit(unit)
        .no_value(empty)
        .thresholds(thresholds(steps))
        .graph_mode(kinds.BigValueGraphMode.NONE)
        .color_mode(kinds.BigValueColorMode.VALUE)
        .text_mode(kinds.BigValueTextMode.NAME if name else kinds.BigValueTextMode.VALUE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )
    return panel.text(common.VizTextDisplayOptions().value_size(22 if name else 32))


def lines(
    title: str, about: str, unit: str, series: Mapping[str, str], empty: str = "No data", from_zero: bool = True
) -> timeseries.Panel:
    """`series` has each query under its legend."""
    panel = (
        timeseries.Panel()
        .title(title)
        .description(about)
        .unit(unit)
        .no_value(empty)
        # A query costs its series times its points, and there can be thousands of series.
        .max_data_points(300)
        .line_width(2)
        .show_points(kinds.VisibilityMode.NEVER)
        .legend(_legend())
        .tooltip(_tooltip())
        .override_by_field_type("number", settings(GAPS))
    )
    for position, (legend, expr) in enumerate(series.items()):
        panel.with_target(query(expr, position).range().legend_format(legend))
    return panel.axis_soft_min(0) if from_zero else panel


def spread(
    title: str, about: str, unit: str, each: str, of: str, peak: str = "", empty: str = "No data"
) -> timeseries.Panel:
    """The mean and the range of any number of devices, in three lines."""
    about += f" The mean, the lowest and the highest {of}."
    low, high = "lowest", "highest"
    series = {"mean": f"avg({each})", low: f"min({each})", high: f"max({each})"}
    panel = lines(title, about, unit, series | ({"peak": f"max({peak})"} if peak else {}), empty)
    edge = {"color": fixed("light-blue"), "custom.lineWidth": 1}
    panel.override_by_name("mean", settings({"color": fixed(AMOUNT), "custom.lineWidth": 3}))
    panel.override_by_name(low, settings(edge))
    panel.override_by_name(high, settings(edge | {"custom.fillBelowTo": low, "custom.fillOpacity": 12}))
    return panel.override_by_name("peak", settings(DASHED)) if peak else panel


def curves(
    title: str, about: str, unit: str, expr: str, x: str, log: bool = False, empty: str = "No data"
) -> trend.Panel:
    """A line for each value of the label `curve`, against the label `size_bytes` or `ranks` on a log axis."""
    key, steps = pivot(x, "curve", "number")
    x_unit, x_title = {"size_bytes": ("bytes", "message size"), "ranks": ("none", "ranks")}[x]
    x_axis = {"unit": x_unit, "custom.axisLabel": x_title, "custom.scaleDistribution": {"type": "log", "log": 2}}
    panel = (
        trend.Panel()
        .title(title)
        .description(about)
        .with_target(rows(expr))
        .transformations(steps)
        .x_field(key)
        .unit(unit)
        .no_value(empty)
        .line_width(2)
        .span_nulls(True)
        .show_points(kinds.VisibilityMode.ALWAYS)
        .point_size(4)
        .legend(_legend())
        .tooltip(_tooltip())
        .override_by_field_type("number", settings(GAPS))
        .override_by_name(key, settings(x_axis))
    )
    if log:
        return panel.scale_distribution(common.ScaleDistributionConfig().type(kinds.ScaleDistribution.LOG).log(10))
    return panel.axis_soft_min(0)


def bars(
    title: str, about: str, unit: str, expr: str, each: str, part: str, colors: Mapping[str, str], empty: str
) -> barchart.Panel:
    """A bar for each value of one label, stacked from the values of another in the order of `colors`.

    Ranks stand upright in numeric order. Anything else has long names, and lies from the shortest bar down.
    """
    is_rank = each == "rank"
    key, steps = pivot(each, part, "number" if is_rank else "name")
    total = {"mode": "reduceRow", "reduce": {"reducer": "sum"}, "alias": "total"}
    steps += [convert(key, "string")] if is_rank else [Transformation("calculateField", options=total), sort("total")]
    panel = (
        barchart.Panel()
        .title(title)
        .description(about)
        .with_target(rows(expr))
        .transformations([*steps, arrange([key, *colors], drop=["total"])])
        .x_field(key)
        .unit(unit)
        .no_value(empty)
        .orientation(kinds.VizOrientation.VERTICAL if is_rank else kinds.VizOrientation.HORIZONTAL)
        .stacking(kinds.StackingMode.NORMAL)
        .show_value(kinds.VisibilityMode.NEVER if is_rank else kinds.VisibilityMode.AUTO)
        .bar_width(0.8)
        .line_width(0)
        .fill_opacity(85)
        .legend(_legend())
        .tooltip(_tooltip())
        .override_by_field_type("number", settings(GAPS))
        .override_by_name(key, settings({"unit": "string", "custom.axisLabel": "rank" if is_rank else None}))
    )
    for name, color in colors.items():
        panel.override_by_name(name, settings({"color": fixed(color), "displayName": name.replace("_", " ")}))
    return panel
