"""The real binary on the simulator's files and on made-up nodes, scraped by a real Prometheus."""

import json
import os
import shlex
import subprocess
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from servers import Launcher, Prometheus, Rankwatch

from .hardware import Chrony, Node
from .rules import ALERTS

# What the simulator leaves out: results with absent labels, an added label, and faults. All are served under {site}.
EXTRA_FILES = {
    "no-ranks/osu.txt": "# OSU MPI Allreduce Latency Test v7.4\n# Size Avg Latency(us)\n4 10.0\n64 11.0\n1024 19.0\n",
    "no-node/smi.csv": "timestamp, index, utilization.gpu [%], memory.used [MiB], power.draw [W]\n"
    + "".join(
        f"2026/01/01 10:{second // 60:02}:{second % 60:02}.000, 0, 90 %, 5000 MiB, 300.00 W\n" for second in range(200)
    ),
    "titan/train.log": "".join(
        f"[titan] 2026-01-01 10:00:{step:02},000 - root - INFO - step: {step}  loss: 3.1  grad_norm: 1.0  "
        "memory: 40.00GiB(50.00%)  tps: 6,000  tflops: 350.00  mfu: 35.00%\n"
        for step in range(1, 6)
    ),
    "faulty/peak_memory.csv": "optimization_config,rank_id,peak_memory_mb\ndp2,0,1000\ndp2,1,plenty\n",
    "faulty/failed.log": "# Collective test starting: all_reduce_perf\n# nThread 1 nGpus 1 minBytes 8 maxBytes 8\n"
    "toy01: Test NCCL failure common.cu:1 'unhandled system error'\n",
    "faulty/windows.csv": "window,node,rank,participant,sm_active,tensor_active,power_w,fabric_mb_per_s,"
    "disk_busiest_device,disk_write_mb_per_s,gpu_samples,gpu_sample_hz,clock_offset_state\n"
    "blink,toy01,0,1,0.1,0.1,90,1,sda,1,30,10,missing\ngap,toy02,1,1,0.1,0.1,90,1,sda,1,8000,8,observed\n",
    "stalled/train.log": "".join(
        f" [2026-01-01 10:00:{done:02}] iteration {done}/ 99 | elapsed time per iteration (ms): 1000.0 |\n"
        for done in range(1, 10)
    ),
}
# One file for each rank, which leaves neither a file nor a layout to name.
RANK_FILE = (
    "Step,Computing,Communication(Not Overlapped),Overlapped,Communication,Free,Stage,Bubble\n"
    "1,600000,30000{rank},0,30000{rank},99999,1000000,0\n"
)
# A job and a layout with earlier runs, so that both have a baseline, and a log with reserved memory.
REPEATED_FILES = {
    "dp2.log": "[Rank 0] (after 1 iterations) memory (MB) | allocated: 1 | max allocated: 9000 | reserved: 1 | "
    "max reserved: 9900\n"
    + "".join(
        f" iteration {done}/ 60 | elapsed time per iteration (ms): 900.0 | lm loss: 2.0 |\n" for done in range(1, 61)
    ),
    "steps.csv": "optimization_config,iteration_time_ms\ndp2,900\n",
}
SLOWER_LAYOUT = {"repeated/6-steps.csv": "optimization_config,iteration_time_ms\ndp2,1800\n"}


class Cluster(ExitStack):
    def __init__(self, root: Path, binary: Path, nvml: Path) -> None:
        super().__init__()
        self.root, self.binary, self.nvml = root, binary, nvml
        self.chrony = Chrony()
        # Hundreds of exporters may share the CPUs.
        self.launch = Launcher(root, self.callback, patience=120)
        self.exporters: dict[str, Rankwatch] = {}
        self.stores: dict[str, Prometheus] = {}
        self.nodes: dict[str, Node] = {}

    def serve(self, name: str, *arguments: str | Path, **environment: str) -> None:
        own = ("--listen", "127.0.0.1:0", "--chrony", self.chrony.address)
        self.exporters[name] = self.launch.rankwatch([self.binary, "serve", *own, *arguments], environment)

    def targets(self) -> list[str]:
        return [server.address for server in self.exporters.values()]

    def simulate(self, *arguments: str) -> list[str]:
        """Gives the paths of the command that the simulator prints."""
        command = [str(self.binary.parent / "examples/simulate"), str(self.root / "simulated"), "--once", *arguments]
        return shlex.split(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout)[2:]

    def write_extras(self) -> list[str]:
        files = {f"extra/{name}": text for name, text in EXTRA_FILES.items()}
        files |= {f"repeated/{run}-{name}": text for name, text in REPEATED_FILES.items() for run in range(6)}
        files |= {f"no-layout/rank{rank}.csv": RANK_FILE.format(rank=rank) for rank in range(4)}
        for name, text in (files | SLOWER_LAYOUT).items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        os.utime(self.root / "extra/stalled/train.log", (time.time() - 3600,) * 2)
        patterns = (
            "extra/{site}",
            "no-layout/rank{rank}.csv",
            "repeated/{run}-{config}.log",
            "repeated/{run}-steps.csv",
        )
        return [str(self.root / pattern) for pattern in patterns]

    def add_node(self, name: str, *arguments: str | Path, gpus: int = 2, load: float = 0.7) -> Node:
        node = self.nodes[name] = Node(self.root, name, gpus, load)
        hardware = ("--procfs", node.root / "proc", "--sysfs", node.root / "sys", "--nvml-lib", self.nvml)
        self.serve(name, "--node", name, *hardware, *arguments, FAKE_NVML=str(node.root / "nvml"))
        return node

    def keep_nodes_busy(self) -> None:
        stop = threading.Event()

        def work() -> None:
            while not stop.wait(0.1):
                for node in self.nodes.values():
                    node.advance()

        thread = threading.Thread(target=work)
        thread.start()
        self.callback(thread.join)
        self.callback(stop.set)

    def start_prometheus(self) -> Prometheus:
        # The second job is a standby that reads the same files, which must break no join.
        jobs = {"rankwatch": self.targets(), "standby": [self.exporters["results"].address]}
        scrapes = [{"job_name": job, "static_configs": [{"targets": targets}]} for job, targets in jobs.items()]
        config = self.root / "prometheus.yml"
        intervals = {"scrape_interval": "1s", "evaluation_interval": "2s"}
        config.write_text(json.dumps({"global": intervals, "scrape_configs": scrapes, "rule_files": [str(ALERTS)]}))
        self.stores["prometheus"] = self.launch.prometheus(config, self.root / "tsdb")
        return self.stores["prometheus"]

    def logs(self) -> str:
        """The last lines that each process wrote."""
        tails = {name: server.log().splitlines()[-8:] for name, server in (self.exporters | self.stores).items()}
        return "\n".join(f"{name}: {line}" for name, lines in tails.items() for line in lines)
