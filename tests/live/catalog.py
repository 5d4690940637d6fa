"""Made-up results and hardware that between them give every metric of docs/metrics.md."""

import contextlib
import itertools
import json
import re
import shutil
import socket
import struct
import threading

from servers import wait_for
from support import PROJECT

ROWS = re.findall(r"^\| `(\w+)` \| (gauge|counter) \|", (PROJECT / "docs/metrics.md").read_text(), re.MULTILINE)
USER_GAUGES = {"rankwatch_user_read_bytes_per_second": "gauge", "rankwatch_user_total_opens": "gauge"}
TYPES = dict(ROWS) | USER_GAUGES

CONFIG = {
    "tables": [
        {
            "name": "storage",
            "labels": {"mount": "filesystem"},
            "values": {"read": {"column": "read_mb_s", "unit": "MB/s"}, "total_opens": {"column": "opened"}},
        },
        {
            "name": "stages",
            "record": "rank_step",
            "labels": {"rank": "worker", "stage": "pipe"},
            "values": {"step": {"column": "took", "unit": "s"}},
        },
    ]
}

PEAK = "optimization_config,rank_id,peak_memory_mb\ndp1,0,{}\n"

PROGRESS = (
    " iteration {}/ 1000 | elapsed time per iteration (ms): 2000.0 | throughput per GPU (TFLOP/s/GPU): 410.0 |"
    " tokens per gpu per second (tgs): 8192.0 | mfu: 41.50% | lm loss: 2.500000E+00 |\n"
)
NCCL_TEST = """# nThread 1 nGpus 1 minBytes 1024 maxBytes 1024 step: 2(factor) warmup iters: 5 iters: 20
#  Rank  0 Group  0 Pid 1000 on {0} device 0 [0000:10:00] Toy GPU
#  Rank  1 Group  0 Pid 1001 on {0} device 1 [0000:11:00] Toy GPU
#                              out-of-place              in-place
# size count  type redop root  time algbw busbw #wrong   time algbw busbw #wrong
#  (B) (elements)              (us) (GB/s) (GB/s)        (us) (GB/s) (GB/s)
  1024   256 float   sum   -1 10.24  0.10  0.10      0  10.24  0.10  0.10      0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 0.1
"""

# What examples/results lacks.
RESULTS = {
    "job/train.log": "".join(PROGRESS.format(iteration) for iteration in range(1, 201)),
    **{f"node-check/gpu0{number}.log": NCCL_TEST.format(f"gpu0{number}") for number in range(4)},
    "own/storage.csv": 'filesystem,read_mb_s,opened\nscratch,1800,7\n"größe ""a""\\b 日本",0.1,-1e-300\nbad,x,y\n',
    "own/stages.csv": "worker,pipe,took\n0,1,2.5\n",
    "own/headless.csv": "2026/01/31 14:05:00.000, 0, 50 %, 300.00 W\n",
    "clash/one.csv": PEAK.format(1),
    "clash/two.csv": PEAK.format(2),
    "npu/profiler_info_0.json": '{"rank_id": 0}',
    "npu/npu_module_mem.csv": "Component,Timestamp(us),Total Reserved(MB),Device\nHCCL,1,400,NPU:0\n",
    "smi/gpu.csv": "timestamp, index, utilization.gpu [%], memory.used [MiB], memory.total [MiB]\n"
    "2026/01/31 14:05:00.000, 0, 50 %, 10 MiB, 80 MiB\n2026/01/31 14:05:01.000, 0, 70 %, 20 MiB, 80 MiB\n",
    "osu/rate.out": "# OSU MPI Multiple Bandwidth / Message Rate Test v7.5\n"
    "# Size MB/s Messages/s P99 Tail BW(MB/s)\n8 20.00 2500000.00 18.00\n",
    "osu/overlap.out": "# OSU MPI Non-blocking Allreduce Latency Test v7.5\n"
    "# Size Overall(us) Compute(us) Pure Comm.(us) Overlap(%) P99 Tail Lat(us)\n8 9.00 5.00 4.00 25.00 12.00\n",
}

PORT = "sys/class/infiniband/mlx5_0/ports/1"
NODE = {
    "nvml/gpu0": "gpm=1 xid=31",
    "proc/meminfo": "MemTotal: 1000 kB\nMemAvailable: 700 kB\n",
    "proc/stat": "cpu 100 0 0 100 0 0 0 0\n",
    "proc/diskstats": "259 0 nvme0n1 0 0 900 0 0 0 200 0 0 0 0\n",
    f"{PORT}/link_layer": "InfiniBand\n",
    **{f"{PORT}/counters/{it}": "5\n" for it in ("port_xmit_data", "port_rcv_data", "port_xmit_wait", "symbol_error")},
}


def chrony(case):
    """The address of a stand-in for chronyd, whose clock is 2^-13 s behind."""
    reply = bytearray(104)
    reply[:10] = bytes([6, 2, 0, 0, 0, 33, 0, 5, 0, 0])
    struct.pack_into(">I", reply, 28, 1)
    struct.pack_into(">i", reply, 68, -11 << 25 | 1 << 23)
    port = case.enterContext(socket.socket(type=socket.SOCK_DGRAM))
    port.bind(("127.0.0.1", 0))

    def answer():
        with contextlib.suppress(OSError):
            while True:
                port.sendto(reply, port.recvfrom(len(reply))[1])

    threading.Thread(target=answer, daemon=True).start()
    return f"127.0.0.1:{port.getsockname()[1]}"


def serve_everything(case, env):
    """Returns once every metric shows. One of them needs a receiver that takes the pushes."""
    results = case.folder / "results"
    shutil.copytree(PROJECT / "examples/results", results, copy_function=shutil.copy)
    for folder, files in (("results", RESULTS), ("node", NODE)):
        for name, text in files.items():
            case.write(f"{folder}/{name}", text)
    (case.folder / "windows").mkdir()
    options = ["--config", case.write("config.yml", json.dumps(CONFIG)), "--windows", case.folder / "windows"]
    paths = [results, results / "node-check/{peer}.log"]
    server = case.serve(*paths, *options, "--chrony", chrony(case), node=case.folder / "node", env=env)

    ticks, missing = itertools.count(200, 100), set(TYPES)

    def is_complete():
        # In place, because rankwatch keeps procfs files open.
        with (case.folder / "node/proc/stat").open("r+") as stat:
            stat.write(f"cpu {next(ticks)} 0 0 100 0 0 0 0\n")
        missing.difference_update(server.scrape().names())
        return not missing

    wait_for(missing, is_complete)
    return server


# They go up and down from one moment to the next.
RESTLESS = {"process_open_fds", "process_threads", "process_resident_memory_bytes", "process_virtual_memory_bytes"}


def differences(before, pushed, after):
    """How a push departs from the scrapes on either side of it."""
    found = [f"only on one side: {series}" for series in pushed.keys() ^ after.keys()]
    for series in pushed.keys() & after.keys():
        low, high = sorted((before.get(series, after[series]), after[series]))
        if series.name in RESTLESS:
            low, high = low / 2, high * 2
        if pushed[series] is None or not low <= pushed[series] <= high:
            found.append(f"{series} is {pushed[series]}, not {low} to {high}")
    return found
