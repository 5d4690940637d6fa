"""Made-up hardware for the real binary: files in place of procfs, sysfs and GPUs, and a stand-in for chronyd."""

import math
import os
import socket
import struct
import threading
import time
from pathlib import Path


class Chrony:
    """Answers every tracking request with a clock that is about 120 µs behind."""

    def __init__(self) -> None:
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.socket.getsockname()[1]}"
        threading.Thread(target=self._answer, daemon=True).start()

    def _answer(self) -> None:
        reply = bytearray(104)
        reply[:10] = bytes([6, 2, 0, 0, 0, 33, 0, 5, 0, 0])
        # The reference, and the correction as chrony's float: 2^23 * 2^(-11 - 25).
        struct.pack_into(">I", reply, 28, 1)
        struct.pack_into(">i", reply, 68, -11 << 25 | 1 << 23)
        while True:
            self.socket.sendto(reply, self.socket.recvfrom(len(reply))[1])


class Node:
    """A node under a load that swells and fades. See tests/fake_nvml.rs for the words that describe a GPU."""

    def __init__(self, root: Path, name: str, gpus: int, load: float) -> None:
        self.root, self.name, self.load = root / name, name, load
        self.gpu_faults = [""] * gpus
        self.has_link_errors = False
        self._start = time.monotonic()
        self._replace("sys/class/infiniband/mlx5_0/ports/1/link_layer", "InfiniBand")
        self._overwrite("proc/meminfo", "MemTotal: 1056000000 kB\nMemAvailable: 700000000 kB")
        self.advance()

    def _replace(self, name: str, text: str) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        (self.root / "draft").write_text(text + "\n")
        (self.root / "draft").replace(path)

    def _overwrite(self, name: str, text: str) -> None:
        """rankwatch keeps procfs files open. These only ever get longer."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "w") as file:
            file.write(text + "\n")

    def advance(self) -> None:
        elapsed = time.monotonic() - self._start
        load = self.load * (1 + 0.2 * math.cos(elapsed / 20))
        work = self.load * (elapsed + 4 * math.sin(elapsed / 20))
        for index, faults in enumerate(self.gpu_faults):
            words = (
                f"uuid=GPU-{self.name}-{index} gpm=1 sm={load * 100:.1f} tensor={load * 55:.1f} mw={load * 7e5:.0f} "
                f"energy_mj={work * 7e5:.0f} utilization={load * 100 + 10:.0f} celsius={35 + load * 45 + index:.0f} "
                f"memory={self.load * 8e10:.0f} nvlink_tx={load * 9e4:.0f} nvlink_tx_kib={work * 9e7:.0f}"
            )
            self._replace(f"nvml/gpu{index}", f"{words} {faults}")
        counters = {
            "port_xmit_data": work * 5e9,
            "port_rcv_data": work * 4.8e9,
            "port_xmit_wait": work * 900,
            "symbol_error": elapsed * 3 * self.has_link_errors,
        }
        for file, count in counters.items():
            self._replace(f"sys/class/infiniband/mlx5_0/ports/1/counters/{file}", f"{count:.0f}")
        self._overwrite("proc/stat", f"cpu {work * 3000:.0f} 0 0 {elapsed * 6400 - work * 3000:.0f} 0 0 0 0")
        self._overwrite("proc/diskstats", f"259 0 nvme0n1 0 0 {work * 9e5:.0f} 0 0 0 {work * 2e5:.0f} 0 0 0 0")
