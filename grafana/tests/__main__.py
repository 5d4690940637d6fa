"""Run by scripts/test-dashboards."""

import sys
import tempfile
from pathlib import Path

from . import live, rules

binary, nvml = map(Path, sys.argv[1:])
if broken := list(rules.faults()):
    sys.exit("\n".join(broken))
print("The dashboards follow the rules.")
with tempfile.TemporaryDirectory() as folder:
    if broken := live.faults(Path(folder), binary, nvml):
        sys.exit("\n".join(broken))
print("Every query has a result, the planted faults come first, and their alerts link to them.")
