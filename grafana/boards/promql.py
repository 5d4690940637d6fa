"""Pieces of PromQL.

Path captures add labels that no dashboard knows, and two exporters may serve one file. So every
series is first aggregated to a known set of labels, and only then joined.
"""

from collections.abc import Mapping

SCOPE = 'job=~"$job", instance=~"$instance"'


def metric(name: str, *matchers: str) -> str:
    return f"rankwatch_{name}{{{', '.join((SCOPE, *matchers))}}}"


def any_metric(*names: str, where: str = "") -> str:
    matchers = f"{SCOPE}, {where}" if where else SCOPE
    return f'{{__name__=~"{"|".join(f"rankwatch_{name}" for name in names)}", {matchers}}}'


def chosen(*labels: str) -> str:
    """Matchers for the variables of these names."""
    return ", ".join(f'{label}=~"${label}"' for label in labels)


def rate(counter: str) -> str:
    return f"rate({counter}[$__rate_interval])"


def increase(counter: str) -> str:
    """Not over the time range: a week of every port's error counters is too much to read on each refresh."""
    return f"increase({counter}[1h])"


def by(operator: str, labels: str, expr: str) -> str:
    return f"{operator} by ({labels}) ({expr})"


def among(expr: str, labels: str, others: str) -> str:
    return f"(({expr}) and on ({labels}) ({others}))"


def either(*exprs: str) -> str:
    return "(" + " or ".join(f"({expr})" for expr in exprs) + ")"


def tagged(expr: str, label: str, value: str) -> str:
    return f'label_replace({expr}, "{label}", "{value}", "", "")'


def named(expr: str, label: str, parts: Mapping[str, str]) -> str:
    """Joins the labels that are there into one. Each has its wording, in which $1 is its value.

    An absent label leaves a second space, which a browser does not show.
    """
    for part, wording in parts.items():
        if wording != "$1":
            expr = f'label_replace({expr}, "{part}", "{wording}", "{part}", "(.+)")'
    sources = ", ".join(f'"{part}"' for part in parts)
    return f'label_replace(label_join({expr}, "{label}", " ", {sources}), "{label}", "$1", "{label}", " *(.*?) *")'


def count_of(expr: str) -> str:
    """Zero only while an exporter answers: a broken scrape must not look healthy."""
    return f"count({expr}) or 0 * count({metric('build_info')})"


def age(timestamp: str) -> str:
    return f"clamp_min(time() - {timestamp}, 0)"
