"""Runs rankwatch among busy writers and faults. Exit 0: all checks held, 1: some failed, 2: it cannot run here."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import traceback
from pathlib import Path

from support import Case

from . import sandbox
from .rounds import Run
from .world import World


def leave(status: int) -> None:
    """The namespaces take all processes and mounts with them, also those that hang."""
    sys.stdout.flush()
    os._exit(status)


def crash(*error: object) -> None:
    traceback.print_exception(*error[:3])
    print(f"FAILED: the run broke off. Its files and logs are in {tempfile.gettempdir()}")
    leave(1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="decides the writes and faults, not their timing")
    parser.add_argument("--seconds", type=float, default=45, help="no round starts after this, except the second")
    args = parser.parse_args()

    try:
        sandbox.enter()
        home = tempfile.tempdir = str(Path(tempfile.mkdtemp(prefix="rankwatch-faults-")).resolve())
        case = Case()
        case.setUp()
        world = World(case)
        world.run("--version").check_returncode()
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"CANNOT RUN: {error}\nThe faults need user namespaces, /dev/fuse, setpriv and a C compiler.")
        leave(2)
    sys.excepthook, threading.excepthook = crash, lambda error: crash(*error)

    Run(world, args.seed).go(args.seconds)
    for check, complaints in world.failures.items():
        print(f"FAILED {check}: {len(complaints)} complaint(s)")
    if world.failures:
        print(f"Seed {args.seed} failed. Its files and logs are in {home}")
        shutil.copytree(world.windows, Path(home, "windows"))
        leave(1)
    print(f"Seed {args.seed} passed.")
    shutil.rmtree(home, ignore_errors=True)
    leave(0)


if __name__ == "__main__":
    main()
