"""Which parallel layout is fastest, and does it fit in memory?"""

from grafana_foundation_sdk.builders.dashboard import TextBoxVariable
from grafana_foundation_sdk.models.dashboard import Dashboard, VariableOption

from .board import CARRIED, Line, Panel, assemble, one_of
from .charts import bars, figure
from .fields import BAD, GOOD, MUTED, PLAIN, RATIO, SLOWDOWN, TIMES, WARNING
from .promql import among, any_metric, by, count_of, either, metric, tagged
from .shared import PHASES, STRAGGLER_SCORE
from .tables import Label, Value, heat, ranking


def _of(name: str, *matchers: str) -> str:
    # Step times of different experiments do not compare, so there is no All.
    return metric(name, 'experiment="$experiment"', 'config!=""', *matchers)


STEP = by("max", "config", _of("config_step_seconds"))
MEMORY = by("max", "config", _of("config_memory_peak_bytes"))
LIMIT = "($limit * 2^30)"
FITS, EXCEEDS = f"({MEMORY} <= {LIMIT})", f"({MEMORY} > {LIMIT})"
# The fastest first, and after them those without a step time, the smallest first.
MERIT = either(f"1 / (1 + {STEP})", f"-{MEMORY}")
CHARTED = f"topk(12, {MERIT})"
NO_STEP, NO_MEMORY = "No step times", "No memory peaks"


def _figures() -> Line:
    best = f"bottomk(1, {STEP} and {FITS})"
    # A panel that shows a name would be blank without a series.
    nothing = tagged(f"0 * group({MERIT})", "config", "none known")
    return Line(
        3,
        figure(
            "Fastest that fits",
            "Among the layouts that have both a step time and a memory peak.",
            f"{best} or on () {nothing}",
            steps=((None, MUTED), (1e-9, GOOD)),
            name="{{config}}",
        ),
        figure("Its step", "The step time of that layout.", best, "s"),
        figure("Fastest of all", "Whatever its memory.", f"bottomk(1, {STEP}) or on () {nothing}", name="{{config}}"),
        figure("Layouts", "Layouts with a step time or a memory peak.", count_of(MERIT)),
        figure(
            "Over the limit",
            "Layouts whose highest rank exceeds the memory limit.",
            f"count({EXCEEDS}) or 0 * count({MEMORY})",
        ),
        widths=(7, 3, 7, 3, 4),
    )


def _table() -> Panel:
    ranks = f"/d/rankwatch-ranks?{CARRIED}&${{experiment:queryparam}}&var-config=${{__value.raw:percentencode}}"
    verdicts = {"1": ("fits", "dark-green"), "0": ("exceeds", BAD), "-1": ("unknown", PLAIN)}
    reserved = by("max", "config", _of("rank_memory_peak_bytes", 'kind="reserved"'))
    return ranking(
        "Layouts, fastest first",
        "The limit is compared with allocated memory. The allocator reserves more, so a narrow fit may still fail.",
        MERIT,
        [Label("config", "Layout", 280, {"title": "Open its ranks", "url": ranks})],
        [
            Value("Memory", either(f"{MEMORY} <= bool {LIMIT}", f"0 * {STEP} - 1"), meanings=verdicts),
            Value("Step", STEP, "s", 2),
            Value("Against the fastest", f"{STEP} / scalar(min({STEP}))", TIMES, 2),
            Value("Against baseline", by("max", "config", _of("training_slowdown_ratio")), TIMES, 2, SLOWDOWN),
            Value("Peak allocated", MEMORY, "bytes", 1),
            Value("Share of the limit", f"{MEMORY} / {LIMIT}", RATIO, 0, ((None, PLAIN), (0.9, WARNING), (1, BAD))),
            Value("Peak reserved", reserved, "bytes", 1),
        ],
        "No layouts",
    )


def _charts() -> Line:
    def judged(expr: str) -> str:
        parts = {"fits": f"and {FITS}", "exceeds": f"and {EXCEEDS}", "unknown": f"unless {MEMORY}"}
        verdicts = either(*(tagged(f"{expr} {test}", "verdict", verdict) for verdict, test in parts.items()))
        return among(verdicts, "config", CHARTED)

    limit = tagged(tagged(f"{LIMIT} * group({MEMORY})", "config", "limit"), "verdict", "limit")
    colors = {"fits": GOOD, "exceeds": BAD, "unknown": MUTED, "limit": MUTED}
    phases = among(by("avg", "config, phase", _of("rank_phase_seconds")), "config", CHARTED)
    return Line(
        11,
        bars("Step time", "The 12 fastest layouts.", "s", judged(STEP), "config", "verdict", colors, NO_STEP),
        bars(
            "Peak memory",
            "The highest rank of each of those layouts. All below the limit's own bar exceed it.",
            "bytes",
            either(judged(MEMORY), limit),
            "config",
            "verdict",
            colors,
            NO_MEMORY,
        ),
        bars("Where the step goes", "Means over the ranks.", "s", phases, "config", "phase", PHASES, NO_STEP),
    )


def _heat(title: str, expr: str, unit: str, empty: str, is_score: bool = False) -> Panel:
    cells = among(by("max", "config, rank", expr), "config", f"topk(8, {MERIT})")
    # Each layout names its own worst ranks, or the heaviest layout would choose for all.
    cells = among(cells, "rank", f"topk by (config) (16, {cells})")
    return heat(
        Value(title, cells, unit, 1, STRAGGLER_SCORE if is_score else None),
        "The 8 fastest layouts, and the 16 highest ranks of each.",
        Label("rank", "Rank", 70),
        "config",
        "highest",
        empty,
    )


def build() -> Dashboard:
    limit = TextBoxVariable("limit").label("Memory limit (GiB)").default_value("80")
    memory = _of("rank_memory_peak_bytes", 'kind="allocated"', 'rank!=""')
    return assemble(
        "layouts",
        "Layouts and memory",
        "Which parallel layout is fastest, and does it fit in memory?",
        [
            one_of("experiment", "Experiment", any_metric("config_step_seconds", "config_memory_peak_bytes")),
            limit.current(VariableOption(text="80", value="80")),
        ],
        [
            _figures(),
            Line(9, _table()),
            _charts(),
            "Rank by layout",
            Line(12, _heat("Peak allocated memory, highest first", memory, "bytes", NO_MEMORY)),
            Line(
                12,
                _heat(
                    "Straggler score, highest first",
                    _of("rank_straggler_score"),
                    RATIO,
                    "No profiled step",
                    is_score=True,
                ),
            ),
        ],
        span="6h",
    )
