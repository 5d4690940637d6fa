"""Prints HolisticTraceAnalysis's seconds of compute, the seconds that it took after its imports, and its peak MB."""

import resource
import sys
import time
from pathlib import Path

from hta.trace_analysis import TraceAnalysis

started = time.perf_counter()
analysis = TraceAnalysis(trace_dir=sys.argv[1])
breakdown = analysis.get_temporal_breakdown(visualize=False)
analysis.get_comm_comp_overlap(visualize=False)
seconds = time.perf_counter() - started
# getrusage would count the peak of the benchmark that started this process too.
own = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
kibibytes = max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
print([float(breakdown["compute_time(us)"].iloc[0]) / 1e6, seconds, kibibytes * 1024 / 1e6])
