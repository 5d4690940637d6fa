"""Which rank holds the job back, and why?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from .board import Line, Panel, any_of, assemble, link
from .charts import NONE_IS_GOOD, bars, figure, lines
from .fields import BAD, COUNT, MUTED, RATIO, SLOWDOWN, TIMES
from .promql import among, any_metric, by, chosen, either, metric, named, tagged
from .shared import FILE, PHASES, STRAGGLER_SCORE, findings, training_jobs
from .tables import Label, Value, ranking

EXPERIMENT = chosen("experiment")
LAYOUT = f"{FILE}, config"
RANK = f"{LAYOUT}, rank"
NO_PROFILE = "No profiled step"


def _of(name: str, *matchers: str) -> str:
    return metric(name, chosen("experiment", "config"), *matchers)


STEP = by("max", RANK, _of("rank_step_seconds"))
SCORE = by("max", RANK, _of("rank_straggler_score"))
STRAGGLER = by("max", RANK, _of("finding", 'kind="straggler"'))
# Ranks without a score come last, and the step time keeps them from tying.
SUSPICION = either(f"{STRAGGLER} + {SCORE}", SCORE, f"-1 - 1 / (1 + {STEP})")
# The ranks of different layouts cannot share a chart, so it shows the one that most needs a look.
WORST = f"topk(1, {SUSPICION})"


def _shown(expr: str) -> str:
    return among(expr, LAYOUT, WORST)


def _profile() -> list[Line]:
    layout = named(by("group", "experiment, config", WORST), "name", {"experiment": "$1", "config": "/ $1"})
    # A panel that shows a name would be blank without a series.
    nobody = tagged(f"0 * group({STEP})", "name", "none")
    figures = [
        figure("Layout shown", "Of the chosen layouts, the one with the worst rank.", layout, name="{{name}}"),
        figure("Ranks", "Profiled ranks of that layout.", f"count({_shown(STEP)})"),
        figure("Step", "The step of its slowest rank.", f"max({_shown(STEP)})", "s"),
        figure(
            "Straggler",
            "The rank that the others wait for, if there is a finding.",
            f"{named(_shown(STRAGGLER), 'name', {'rank': 'rank $1'})} or on () {nobody}",
            steps=NONE_IS_GOOD,
            name="{{name}}",
        ),
        figure(
            "Highest score",
            "How much less that rank waits in communication than the median of its stage, as a share of the step.",
            f"max({_shown(SCORE)})",
            RATIO,
        ).decimals(1),
    ]
    phases = among(_of("rank_phase_seconds"), RANK, f"topk(40, {_shown(SUSPICION)})")
    step = bars(
        "Step of each rank (at most the 40 that wait least)",
        "The others wait for the rank that has the least exposed communication. "
        "Its compute or its idle time is longer in return, and that is the cause.",
        "s",
        by("max", "rank, phase", phases),
        "rank",
        "phase",
        PHASES,
        NO_PROFILE,
    )
    scores = f"topk(1024, {_shown(SCORE)})"
    verdicts = either(
        tagged(among(scores, RANK, STRAGGLER), "verdict", "straggler"),
        tagged(f"{scores} unless {STRAGGLER}", "verdict", "others"),
    )
    score = bars(
        "Straggler score of each rank",
        "How much less a rank waits than the median of its pipeline stage, as a share of the step. "
        "A run of high neighbours points at a node. At most the 1,024 highest.",
        RATIO,
        by("max", "rank, verdict", verdicts),
        "rank",
        "verdict",
        {"straggler": BAD, "others": MUTED},
        NO_PROFILE,
    )
    score.x_tick_label_spacing(40).axis_soft_max(0.25).line_width(1)
    return [
        Line(3, *figures, widths=(10, 3, 3, 4, 4)),
        # Alerts about a stalled or slower job lead here too, and such a job may have no profile.
        Line(6, findings(EXPERIMENT, 'tool=""', 'window=""')),
        Line(10, step),
        Line(7, score),
        Line(9, _worst_ranks()),
    ]


def _worst_ranks() -> Panel:
    def phase(name: str) -> str:
        return by("max", RANK, _of("rank_phase_seconds", f'phase="{name}"'))

    def excess(name: str) -> str:
        return f"{phase(name)} - on ({LAYOUT}) group_left () quantile by ({LAYOUT}) (0.5, {phase(name)})"

    return ranking(
        "Worst rank of each layout",
        "The 50 highest scores. Extra compute and extra idle are against the layout's median rank, "
        "and the larger is the likely cause. Click a layout to chart it.",
        f"topk by ({LAYOUT}) (1, {SUSPICION})",
        [
            Label("experiment", "Experiment", link=link("Chart this experiment", "ranks", "experiment")),
            Label("file", "File", 240),
            Label("config", "Layout", 230, link("Chart this layout", "ranks", "experiment", "config")),
            Label("rank", "Rank", 70),
        ],
        [
            Value("Score", SCORE, RATIO, 1, STRAGGLER_SCORE, width=90),
            Value("Step", STEP, "s", 2, width=110),
            Value("Extra compute", excess("compute"), "s", 1, width=130),
            Value("Extra idle", excess("idle"), "s", 1, width=110),
            Value("Overlapped", by("max", RANK, _of("rank_overlap_seconds")), "s", 1, width=110),
            Value("Bubble", by("max", RANK, _of("rank_bubble_seconds")), "s", 1, width=110),
        ],
        NO_PROFILE,
        limit=50,
    )


def _timers() -> list[Line]:
    timer = f"{FILE}, timer"

    def each(name: str, *matchers: str) -> str:
        return by("max", f"{timer}, rank", metric(name, EXPERIMENT, *matchers))

    def stat(name: str) -> str:
        return each("rank_timer_seconds", f'stat="{name}"')

    median = f"(quantile by ({timer}) (0.5, {stat('avg')}) > 0)"
    ratio = f"{stat('avg')} / on ({timer}) group_left () {median}"
    timers = ranking(
        "Slowest rank of each timer",
        "Min, mean and max are over that rank's steps. A row without a rank is Megatron's min and max across ranks.",
        # A log of one rank has a ratio of 1 for every timer, and then the longest comes first.
        f"topk by ({timer}) (1, {ratio} + {stat('avg')} / 1e6 or -1 / (1 + {stat('max')}))",
        [Label("experiment", "Experiment"), Label("file", "File"), Label("timer", "Timer"), Label("rank", "Rank", 70)],
        [
            Value("Against median", ratio, TIMES, 2, SLOWDOWN, width=130),
            Value("Min", stat("min"), "s", width=90),
            Value("Mean", stat("avg"), "s", width=90),
            Value("Max", stat("max"), "s", width=90),
            Value("Slowest step", each("rank_timer_slowest_step"), "none", width=110),
        ],
        "No timers",
    )
    moved = by("max", "experiment, transfer", metric("rank_transfer_bytes", EXPERIMENT))
    transfers = ranking(
        "Data moved",
        "For each named transfer, the most that one rank moved over all its steps.",
        moved,
        [Label("experiment", "Experiment"), Label("transfer", "Transfer")],
        [Value("Most", moved, "bytes", width=90)],
        "No transfers",
    )
    return [Line(8, timers), Line(5, transfers)]


def _training() -> list[Line]:
    # Chosen at the end of the range, or the set of lines would change along the time axis.
    written = by("max", FILE, metric("result_timestamp_seconds", EXPERIMENT) + " @ end()")
    newest = f"topk(8, {among(written, FILE, metric('training_iteration', EXPERIMENT) + ' @ end()')})"

    def chart(title: str, about: str, unit: str, operator: str, name: str) -> Panel:
        expr = among(by(operator, FILE, metric(name, EXPERIMENT)), FILE, newest)
        about += " The 8 logs with the newest progress."
        return lines(
            title,
            about,
            unit,
            {"{{experiment}} {{file}}": expr},
            "Not in these logs",
            from_zero=unit not in ("none", COUNT),
        )

    return [
        Line(7, training_jobs(EXPERIMENT)),
        Line(
            9,
            chart("Step time", "Of the slowest rank that logs.", "s", "max", "training_step_seconds"),
            chart("Loss", "Mean over the ranks that know it.", "none", "avg", "training_loss"),
            chart("Iteration", "A flat line is a job that stalled or ended.", COUNT, "max", "training_iteration"),
        ),
        Line(
            9,
            chart("Tokens per second per device", "Mean over ranks.", "short", "avg", "training_tokens_per_second"),
            chart("FLOP/s per device", "Mean over ranks.", "flops", "avg", "training_flops_per_second"),
            chart("Model FLOPs utilisation", "Mean over ranks.", RATIO, "avg", "training_mfu_ratio"),
        ),
    ]


def build() -> Dashboard:
    results = any_metric("rank_step_seconds", "rank_timer_seconds", "training_iteration", "config_step_seconds")
    return assemble(
        "ranks",
        "Ranks",
        "Which rank holds the job back, and why?",
        [
            any_of("experiment", "Experiment", results),
            any_of("config", "Layout", metric("rank_step_seconds", EXPERIMENT)),
        ],
        [*_profile(), "Timers", *_timers(), "Training progress", *_training()],
        span="6h",
    )
