#!/usr/bin/env python3
"""Writes the result files of a made-up cluster, and keeps its training job running.

Every number is invented. Four faults are planted: a straggler, a regression, a slow node and a dropout.
"""

import argparse
import json
import math
import os
import random
import shlex
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from pathlib import Path

GPUS_PER_NODE = 8
NIGHTS = 11
STEP_SECONDS = 2.0
TARGET_ITERATIONS = 50_000
FIRST_ITERATIONS = 200
PROFILE_EVERY_ITERATIONS = 30
MARKER = ".simulated"
# Only the comparison of peers needs a capture.
PATTERNS = ("", "node-check/{peer}.log")


@dataclass(frozen=True)
class Layout:
    tp: int
    pp: int
    recompute: bool
    compute_seconds: float
    step_seconds: float
    memory_gib: float
    has_straggler: bool = False

    def name(self, ranks: int) -> str:
        return f"dp{ranks // (self.tp * self.pp)}-tp{self.tp}-pp{self.pp}-{'RC' if self.recompute else 'noRC'}"


# The fastest one needs more than 80 GiB, so that a memory limit changes the answer.
LAYOUTS = (
    Layout(2, 2, False, 1.15, 1.62, 91),
    Layout(4, 2, False, 1.18, 1.84, 68),
    Layout(2, 2, True, 1.50, 2.00, 57),
    Layout(2, 4, True, 1.52, 2.31, 39),
    Layout(8, 1, True, 1.58, 2.55, 34),
    Layout(4, 2, True, 1.54, 3.20, 42, has_straggler=True),
)

# Name, seconds, multiprocessor activity, fabric MB/s and disk MB/s.
WINDOWS = (
    ("1-idle", 300, 0.0, 0, 0.1),
    ("2-allreduce", 120, 0.08, 38_000, 0.1),
    ("3-training", 1800, 0.71, 14_000, 4),
    ("4-checkpoint", 90, 0.03, 900, 2100),
    ("5-training", 1800, 0.70, 14_000, 4),
    ("6-inference", 600, 0.34, 300, 0.5),
)
DROPOUT_WINDOW = "5-training"


class Cluster:
    def __init__(self, root: Path, ranks: int, nodes: int) -> None:
        self.root = root
        self.ranks = ranks
        self.nodes = [f"toy{number:0{max(2, len(str(nodes)))}}" for number in range(1, nodes + 1)]
        self.straggler = ranks * 5 // 8 + 1
        self.slow_node = self.nodes[nodes // 3]
        self.dropout_node = self.nodes[nodes * 2 // 3]
        self.random = random.Random(1)

    def near(self, value: float, spread: float = 0.02) -> float:
        return value * self.random.gauss(1, spread)

    def write(self, name: str, lines: Iterator[str], age: float = 0) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(path.name + ".tmp")
        draft.write_text("".join(f"{line}\n" for line in lines))
        # nccl-tests prints no date, so the file's own time is the run's.
        os.utime(draft, (time.time() - age,) * 2)
        draft.replace(path)

    def step_trace(self) -> Iterator[str]:
        yield "optimization_config,rank_id,computing,communication_not_overlapped,overlapped,free,stage,bubble"
        for layout in LAYOUTS:
            for rank in range(self.ranks):
                step = self.near(layout.step_seconds, 0.0005)
                compute, idle = self.near(layout.compute_seconds, 0.008), self.near(0.09, 0.1)
                if layout.has_straggler and rank == self.straggler:
                    idle += 0.33 * step
                # A rank spends the rest of the step waiting for the others.
                exposed = step - compute - idle
                bubble = 0.05 * (layout.pp - 1)
                seconds = (compute, exposed, 0.15 * compute, idle, step - bubble, bubble)
                yield f"{layout.name(self.ranks)},{rank}," + ",".join(f"{part * 1e6:.0f}" for part in seconds)

    def peak_memory(self) -> Iterator[str]:
        yield "optimization_config,rank_id,peak_memory_mb"
        for layout in LAYOUTS:
            for rank in range(self.ranks):
                # Early stages hold the activations of more microbatches.
                stage = rank * layout.pp // self.ranks
                mib = self.near(layout.memory_gib * 1024 * (1 - 0.14 * stage), 0.003)
                yield f"{layout.name(self.ranks)},{rank},{mib:.1f}"

    def step_timers(self) -> Iterator[str]:
        values = {}
        for rank in range(self.ranks):
            timers = {"forward": 0.5, "backward": 1.0, "data_loading": 1.1 if rank == self.straggler else 0.05}
            for step in range(8):
                for timer, seconds in timers.items():
                    values[f"rank_{rank}_{timer}_time_step_{step:03}(second)"] = round(self.near(seconds), 5)
                values[f"rank_{rank}_send_activations_step_{step:03}(MB)"] = 512
        yield json.dumps(values, indent=0)

    def progress_line(self, iteration: int, when: float) -> str:
        step = self.near(STEP_SECONDS, 0.01)
        fields = (
            f" [{datetime.fromtimestamp(when):%Y-%m-%d %H:%M:%S}] iteration {iteration:8}/{TARGET_ITERATIONS:8}",
            f"elapsed time per iteration (ms): {step * 1e3:.1f}",
            f"throughput per GPU (TFLOP/s/GPU): {820 / step:.1f}",
            f"tokens per gpu per second (tgs): {16_384 / step:.1f}",
            f"mfu: {83 / step:.2f}%",
            f"global batch size: {4 * self.ranks}",
            f"lm loss: {self.near(1.8 + 9 / math.sqrt(1 + iteration / 20), 0.005):.6E}",
        )
        return " | ".join(fields) + " |"

    def nccl_test(self, program: str, hosts: list[str], slowdown: float, noise: float) -> Iterator[str]:
        ranks = GPUS_PER_NODE * len(hosts)
        is_reduction = program == "all_reduce"
        factor = (2 if is_reduction else 1) * (ranks - 1) / ranks
        link = 450e9 if len(hosts) == 1 else 360e9 / len(hosts) ** 0.1
        latency = (5e-6 if is_reduction else 4e-6) * math.log2(ranks) * len(hosts) ** 0.3
        yield f"# Collective test starting: {program}_perf"
        yield "# nThread 1 nGpus 1 minBytes 1024 maxBytes 4294967296 step: 4(factor) warmup iters: 5 iters: 20"
        yield "# Using devices"
        for rank in range(ranks):
            node, gpu = divmod(rank, GPUS_PER_NODE)
            yield f"#  Rank {rank:2} Group  0 Pid {1000 + rank} on {hosts[node]} device {gpu} [0000:1{gpu}:00] Toy GPU"
        yield f"#{'out-of-place':>74}{'in-place':>32}"
        yield "#       size         count      type   redop    root" + "     time   algbw   busbw  #wrong" * 2
        yield "#        (B)    (elements)                          " + "     (us)  (GB/s)  (GB/s)        " * 2
        rates = []
        for size in (1024 * 4**power for power in range(12)):
            count, op = (size // 4, "sum") if is_reduction else (size // 4 // ranks, "none")
            row = f"{size:12}{count:14}{'float':>10}{op:>8}{-1:8}"
            for _placement in range(2):
                seconds = self.near(slowdown * (latency + size * factor / link), noise)
                rates.append(size * factor / seconds / 1e9)
                row += f" {seconds * 1e6:8.2f} {rates[-1] / factor:7.2f} {rates[-1]:7.2f} {0:7}"
            yield row
        yield "# Out of bounds values : 0 OK"
        yield f"# Avg bus bandwidth    : {sum(rates) / len(rates):.3f}"

    def windows(self) -> Iterator[str]:
        yield (
            "window,node,rank,participant,sm_active,tensor_active,power_w,fabric_mb_per_s,"
            "disk_busiest_device,disk_write_mb_per_s,gpu_samples,gpu_sample_hz,clock_offset_state"
        )
        for name, seconds, activity, fabric, disk in WINDOWS:
            for rank, node in enumerate(self.nodes):
                hertz = 7.5 if (name, node) == (DROPOUT_WINDOW, self.dropout_node) else self.random.uniform(9.9, 10)
                active = self.near(activity)
                yield (
                    f"{name},{node},{rank},1,{active:.4f},{0.55 * active:.4f},{self.near(75 + 780 * active):.1f},"
                    f"{self.near(fabric):.1f},nvme0n1,{self.near(disk):.2f},{seconds * hertz:.0f},{hertz:.3f},observed"
                )

    def write_profile(self) -> None:
        self.write("training/toy-llm/step_trace_time_summary.csv", self.step_trace())
        self.write("training/toy-llm/peak_memory.csv", self.peak_memory())
        self.write("training/toy-llm/step_times.json", self.step_timers())

    def write_benchmarks(self) -> None:
        counts = [count for count in (1, 2, 4, 8) if count <= len(self.nodes)]
        for program in ("all_reduce", "all_gather"):
            for count in counts:
                # Runs appended to one file are each other's baseline without a {run} capture.
                slowdowns = [1.0] * (NIGHTS - 1) + [1.5 if (program, count) == ("all_reduce", counts[-1]) else 1]
                runs = (self.nccl_test(program, self.nodes[:count], slowdown, 0.02) for slowdown in slowdowns)
                self.write(f"nightly/{program}-{count * GPUS_PER_NODE}.log", chain.from_iterable(runs), age=600)
        for node in self.nodes:
            lines = self.nccl_test("all_reduce", [node], 1.3 if node == self.slow_node else 1, 0.005)
            self.write(f"node-check/{node}.log", lines, age=300)

    def write_all(self) -> None:
        self.write_profile()
        self.write_benchmarks()
        self.write("telemetry/toy-campaign/windows.csv", self.windows())
        start = time.time() - FIRST_ITERATIONS * STEP_SECONDS
        lines = (self.progress_line(done, start + done * STEP_SECONDS) for done in range(1, FIRST_ITERATIONS + 1))
        self.write("training/toy-llm/train.log", lines)

    def train(self) -> None:
        with (self.root / "training/toy-llm/train.log").open("a") as log:
            for iteration in range(FIRST_ITERATIONS + 1, TARGET_ITERATIONS + 1):
                time.sleep(STEP_SECONDS)
                print(self.progress_line(iteration, time.time()), file=log, flush=True)
                if iteration % PROFILE_EVERY_ITERATIONS == 0:
                    self.write_profile()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, metavar="DIR", help="a new or empty folder, or one from an earlier run")
    parser.add_argument("--ranks", type=int, default=32, metavar="N", help="a multiple of 8, from 16 (default: 32)")
    parser.add_argument("--nodes", type=int, default=8, metavar="N", help="at least 4 (default: 8)")
    parser.add_argument("--once", action="store_true", help="write the files and exit; the job then looks stalled")
    args = parser.parse_args()
    if args.ranks < 16 or args.ranks % 8:
        parser.error("--ranks must be a multiple of 8, and at least 16")
    if args.nodes < 4:
        parser.error("--nodes must be at least 4, for a slow one to stand out")
    root = args.dir.absolute()
    root.mkdir(parents=True, exist_ok=True)
    if any(root.iterdir()) and not (root / MARKER).exists():
        parser.error(f"{root} holds other files, which made-up results must not mix with")
    (root / MARKER).touch()
    # An earlier run may have had more nodes.
    for old in [*root.glob("node-check/toy*.log"), *root.glob("nightly/all_*.log")]:
        old.unlink()

    cluster = Cluster(root, args.ranks, args.nodes)
    cluster.write_all()
    print(
        f"Planted: rank {cluster.straggler} straggles, the largest nightly allreduce is 1.5x slower, "
        f"{cluster.slow_node} is slow, and {cluster.dropout_node} lost samples in {DROPOUT_WINDOW}.",
        file=sys.stderr,
    )
    print(shlex.join(["rankwatch", "serve", *(str(root / pattern) for pattern in PATTERNS)]), flush=True)
    if not args.once:
        print("Training until Ctrl-C.", file=sys.stderr)
        cluster.train()


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        pass
    except OSError as error:
        sys.exit(f"simulate.py: {error}")
