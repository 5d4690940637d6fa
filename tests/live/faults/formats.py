"""Endless made-up content in several formats, with the place and meaning of each number in it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

# A series is known by its name and by those of these labels that it has.
IDENTITY = ("config", "rank", "phase", "timer", "size_bytes", "placement")


@dataclass(frozen=True)
class Number:
    text: str
    series: tuple[str, ...]
    scale: float = 1


Piece = str | Number
Lines = Iterator[list[Piece]]


def _digits(random: Random) -> str:
    """So many that a number joined from two others is almost never one that was written."""
    return f"{random.uniform(1000, 90000):.3f}"


def _seat(random: Random) -> tuple[str, str]:
    return f"dp{random.choice((2, 4))}-tp2", str(random.randrange(4))


def peak_memory(random: Random) -> Lines:
    yield ["optimization_config,rank_id,peak_memory_mb\n"]
    while True:
        config, rank = _seat(random)
        yield [f"{config},{rank},", Number(_digits(random), ("rank_memory_peak_bytes", config, rank), 2**20), "\n"]


def wide_peak_memory(random: Random) -> Lines:
    """Grows fast past the sizes at which a file is no longer read, or compared, whole on each change."""
    lines = peak_memory(random)
    yield ["note,", *next(lines)]
    for line in lines:
        yield ["x" * 3000 + ",", *line]


def step_trace(random: Random) -> Lines:
    yield ["optimization_config,rank_id,bubble,stage,computing,communication_not_overlapped,free,overlapped\r\n"]
    while True:
        seat = _seat(random)
        phases = {phase: random.randrange(10**6, 10**7) for phase in ("compute", "exposed_communication", "idle")}
        cells = [
            Number(str(sum(phases.values())), ("rank_step_seconds", *seat), 1e-6),
            *(Number(str(time), ("rank_phase_seconds", *seat, phase), 1e-6) for phase, time in phases.items()),
            Number(_digits(random), ("rank_overlap_seconds", *seat), 1e-6),
        ]
        yield [",".join(seat) + ",0", *(piece for cell in cells for piece in (",", cell)), "\r\n"]


def step_timers(random: Random) -> Lines:
    yield ["{\n"]
    for step in itertools.count():
        rank, timer = str(random.randrange(2)), random.choice(("forward_time", "backward_time"))
        value = Number(_digits(random), ("rank_timer_seconds", rank, timer), 1e-3)
        yield [f'  "rank_{rank}_{timer}_step_{step:03}(ms)": ', value, ",\n"]


def megatron(random: Random) -> Lines:
    for iteration in itertools.count(random.randrange(1, 10**6)):
        yield [
            " iteration ",
            Number(str(iteration), ("training_iteration",)),
            "/ 9000000 | elapsed time per iteration (ms): ",
            Number(_digits(random), ("training_step_seconds",), 1e-3),
            " | global batch size: 64 | lm loss: ",
            Number(f"{random.uniform(1, 30):.6E}", ("training_loss",)),
            " |\n",
        ]
        if random.random() < 0.2:
            yield ["saving checkpoint… ✓\n"]


def nccl_tests(random: Random) -> Lines:
    head = [
        "# Collective test starting: all_reduce_perf",
        "# nThread 1 nGpus 1 minBytes 1024 maxBytes 65536 step: 4(factor) warmup iters: 5 iters: 20",
        "# Using devices",
        *(f"#  Rank  {rank} Group  0 Pid 100{rank} on toy device {rank} [0000:1{rank}:00] Toy GPU" for rank in (0, 1)),
        f"#{'out-of-place':>74}{'in-place':>32}",
        "#       size         count      type   redop    root" + "     time   algbw   busbw  #wrong" * 2,
        "#        (B)    (elements)                          " + "     (us)  (GB/s)  (GB/s)        " * 2,
    ]
    while True:
        yield ["".join(f"{line}\n" for line in head)]
        for size in (1024, 4096, 16384, 65536):
            row: list[Piece] = [f"{size:12}{size // 4:14}     float     sum      -1"]
            for placement in ("out_of_place", "in_place"):
                time = Number(_digits(random), ("collective_latency_seconds", str(size), placement), 1e-6)
                row += [" ", time, f" {size / float(time.text) / 1e3:7.2f}" * 2 + "       0"]
            yield [*row, "\n"]
        yield ["# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 0.010\n"]


FILES = {
    "memory.csv": peak_memory,
    "trace.csv": step_trace,
    "timers.json": step_timers,
    "train.log": megatron,
    "allreduce.out": nccl_tests,
}

# The metrics that repeat a number from a file. The others are derived, and are only compared with `dump`.
STATED = (
    "rank_memory_peak_bytes",
    "rank_step_seconds",
    "rank_phase_seconds",
    "rank_overlap_seconds",
    "rank_timer_seconds",
    "training_iteration",
    "training_step_seconds",
    "training_loss",
    "collective_latency_seconds",
)
