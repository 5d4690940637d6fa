"""Passes each limit on size and number, under a cap on memory and CPU time: limits.py BINARY [CASE]..."""

import gzip
import os
import random
import resource
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

MIB = 1 << 20
TABLE = b"optimization_config,rank_id,peak_memory_mb\na,0,1\n"
PROGRESS = b" iteration 7/ 90 | elapsed time per iteration (ms): 1500.0 | lm loss: 2.0 |\n"
TRACE = b'{"schemaVersion": 1, "traceEvents": [\n'
NCCL = b"# nThread 1 nGpus 1\n#  size count type redop root time  algbw busbw #wrong time  algbw busbw #wrong\n"
GAUGES = b"tables:\n- name: t\n  values:\n"
DUMP = ("dump", ".")
CONFIGURED = (*DUMP, "--config", "a")
START = ("window", "start", "--windows", ".")


class Case(NamedTuple):
    # What the message must hold.
    limit: str
    content: Callable[[], Iterable[bytes]] = list
    command: tuple[str, ...] = DUMP
    file: str = "a"
    mebibytes: int = 128
    seconds: int = 5
    # Acts on a server, and returns the log that it has read.
    drive: Callable[[subprocess.Popen], str] = lambda _: ""


def filled(start: bytes, piece: bytes, mebibytes: int, end: bytes = b"\n") -> Callable[[], Iterable[bytes]]:
    return lambda: chain([start], repeat(piece * (MIB // len(piece)), mebibytes), [end])


def packed(start: bytes, member: bytes, count: int) -> Callable[[], Iterable[bytes]]:
    return lambda: chain([gzip.compress(start)], repeat(gzip.compress(member), count))


def numbered(start: bytes, row: bytes, count: int) -> Callable[[], Iterator[bytes]]:
    return lambda: chain([start], (row % number for number in range(count)))


def noise() -> bytes:
    """A MiB of log that packs about 300-fold."""
    return b"".join(b"x" * 8000 + random.Random(at).randbytes(12).hex().encode() + b"\n" for at in range(131))


def timer_steps() -> Iterator[bytes]:
    template = b"".join(b'"rank_#_t_step_%d(s)":1,\n' % step for step in range(10_000))
    return (template.replace(b"#", b"%d" % rank) for rank in range(5100))


def crowd(server: subprocess.Popen) -> str:
    log = server.stderr.readline().decode()
    with ExitStack() as stack:
        address = ("127.0.0.1", int(log.rpartition(":")[2]))
        clients = [stack.enter_context(socket.create_connection(address, 5)) for _ in range(900)]
        assert clients[600].recv(1) == b""
    os.kill(server.pid, signal.SIGTERM)
    return log


KERNELS = b'{"ph":"X","cat":"kernel","ts":%d,"dur":1},\n'
CASES = {
    "series": Case("--max-series 2000000", numbered(TABLE, b"a,%d,1\n", 1_999_999), mebibytes=768),
    "records": Case("2000000 records", numbered(TABLE, b"a,%d,1\n", 4_000_000), mebibytes=768),
    "timer steps": Case("2000000 records", timer_steps, mebibytes=2048, seconds=40),
    "unknown text": Case("256 MiB", filled(b"", b"some words, and more\n", 300), seconds=10),
    "leading NULs": Case("256 MiB", filled(b"", b"\0", 300)),
    "unknown gzip": Case("16 MiB", packed(b"", noise(), 100)),
    "packing ratio": Case("500 times", packed(PROGRESS, b"x" * 4 * MIB + b"\n", 1000)),
    "unpacked size": Case("16 GiB", packed(PROGRESS, noise(), 17_000), seconds=60),
    "folder depth": Case("64 folders", lambda: [TABLE], file="d/" * 70 + "a"),
    "table line": Case("1 MiB", filled(TABLE, b"7", 300)),
    "log line": Case("1 MiB", filled(PROGRESS, b"7", 300)),
    "label": Case("1024 bytes", lambda: [TABLE, b"x" * 100_000, b",1,1\n"]),
    "timer key": Case("1024 bytes", lambda: [b'{"rank_0_', b"x" * 100_000, b'_step_1(s)": 1}']),
    "row in pieces": Case("1024 bytes", lambda: [NCCL, b"8 2 float sum -1", b" " * 2000, b"1\n"]),
    "name in a log": Case("255 bytes", lambda: [PROGRESS, b"time (ms) | ", b"x" * 100_000, b": 1 |\n"]),
    "quoted cell": Case("100 lines", lambda: [TABLE, b'"', b"x\n" * 200, b'",1,1\n']),
    "JSON nesting": Case(
        "127 levels", lambda: [b'{"v": 1}\n{"v": ', b"[" * 100_000, b"\n"], (*DUMP, "--config", "../gauge.yml")
    ),
    "open runs": Case("16384 open runs", numbered(b"", b"%d: # OSU MPI Allreduce Latency Test\n", 100_000)),
    "trace events": Case(
        "50000000 GPU events",
        packed(TRACE, b"".join(KERNELS % at for at in range(100_000)), 510),
        mebibytes=2048,
        seconds=60,
    ),
    "trace value": Case("64 MiB", filled(TRACE + b'{"name": "', b"x", 300), mebibytes=256),
    "side file": Case("64 MiB", filled(b"{\n", b'"key": 1,\n', 300), file="profiler_metadata.json", mebibytes=256),
    "config size": Case("4 MiB", filled(b"", b"#\n", 300), CONFIGURED),
    "web config size": Case("4 MiB", filled(b"", b"#\n", 300), ("serve", "--web.config.file", "a")),
    "gauges": Case("100 gauges", numbered(GAUGES, b"    v%d: {column: c, unit: ms}\n", 200), CONFIGURED),
    "column name": Case("96", lambda: [GAUGES, b"    v: {column: ", b"x" * 200, b", unit: ms}\n"], CONFIGURED),
    "scan interval": Case("1d", command=("serve", "--scan-interval", "2d")),
    "connections": Case("256 connections", command=("serve", "--no-sensors", "--listen", "127.0.0.1:0"), drive=crowd),
    "window name": Case("100 bytes", command=(*START, "x" * 200)),
    "host list": Case("200000 hosts", command=(*START, "w", "--nodes", "n[0-999][0-999][0-999]")),
}


def attempt(binary: Path, case: Case, home: Path) -> tuple[bool, str]:
    (home / "gauge.yml").write_bytes(GAUGES + b"    v: {column: v, unit: ms}\n")
    file = home / "files" / case.file
    file.parent.mkdir(parents=True)
    with file.open("wb") as writer:
        writer.writelines(case.content())

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (case.mebibytes * MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (case.seconds,) * 2)

    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([binary, *case.command], cwd=home / "files", preexec_fn=cap, **streams) as process:
        log = case.drive(process) + process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    cost = f"{usage.ru_utime + usage.ru_stime:5.2f} s {usage.ru_maxrss // 1024:5} MiB"
    has_held = os.WIFEXITED(status) and case.limit in log and "panicked" not in log
    return has_held, cost if has_held else f"{cost}  FAILED with status {status}: {log[-500:]}"


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    all_held = True
    for name in sys.argv[2:] or CASES:
        with tempfile.TemporaryDirectory() as home:
            has_held, outcome = attempt(Path(sys.argv[1]).resolve(), CASES[name], Path(home))
        print(f"{name:16} {outcome}", flush=True)
        all_held &= has_held
    sys.exit(not all_held)


if __name__ == "__main__":
    main()
