"""What needs attention?"""

from grafana_foundation_sdk.builders.common import StackingConfig
from grafana_foundation_sdk.models.common import StackingMode
from grafana_foundation_sdk.models.dashboard import Dashboard

from .board import Line, any_of, assemble, link
from .charts import NONE_IS_GOOD, figure, lines
from .fields import AGE, COUNT, fixed, settings
from .promql import age, among, by, chosen, count_of, either, metric
from .shared import FILE, KINDS, exporter_figures, findings, node_figures, node_problems, training_jobs
from .tables import Label, Value, ranking

EXPERIMENT, NODE = chosen("experiment"), chosen("node")


def build() -> Dashboard:
    open_findings = f"max without (job, instance) ({metric('finding', EXPERIMENT)})"
    fresh = by("max", FILE, metric("result_timestamp_seconds", EXPERIMENT)) + " > time() - 600"
    iteration, target = (
        by("max", FILE, metric(f"training_{name}", EXPERIMENT)) for name in ("iteration", "target_iterations")
    )
    figures = [
        figure("Open findings", "Findings that hold now, of any age.", count_of(open_findings), steps=NONE_IS_GOOD),
        figure(
            "Jobs training",
            "Unfinished training logs with progress in the last 10 minutes.",
            count_of(among(fresh, FILE, f"{iteration} unless {iteration} >= {target}")),
        ),
        *node_figures(NODE),
        *exporter_figures(),
    ]
    history = lines(
        "Findings over time",
        "Open findings of each kind, stacked.",
        COUNT,
        {"{{kind}}": by("count", "kind", open_findings)},
        "No findings",
    )
    # Kinds with equal counts would hide each other.
    history.stacking(StackingConfig().mode(StackingMode.NORMAL)).fill_opacity(50).line_width(0).decimals(0)
    for kind, color in KINDS.items():
        history.override_by_name(kind, settings({"color": fixed(color), "displayName": kind.replace("_", " ")}))
    newest = by("max", "experiment", metric("result_timestamp_seconds", EXPERIMENT))
    experiments = ranking(
        "Experiments",
        "The 100 with the most findings, then with the newest results.",
        either(f"1 + {by('count', 'experiment', open_findings)}", f"{newest} / time()"),
        [Label("experiment", "Experiment", link=link("Show only this experiment", "overview", "experiment"))],
        [
            Value("Findings", by("count", "experiment", open_findings), width=90),
            Value("Age of the newest result", age(newest), AGE, 0, width=190),
        ],
        "No results",
    )
    return assemble(
        "overview",
        "Overview",
        "What needs attention: open findings, training jobs and nodes in trouble.",
        [
            any_of("experiment", "Experiment", metric("result_timestamp_seconds")),
            any_of("node", "Node", metric("sensor_up", 'sensor="clock"')),
        ],
        [
            Line(3, *figures),
            Line(10, findings(EXPERIMENT)),
            Line(9, node_problems(NODE), experiments, history),
            Line(8, training_jobs(EXPERIMENT)),
        ],
        span="6h",
    )
