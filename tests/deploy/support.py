"""What the checks of deploy/ share. Run them with scripts/test-deploy."""

import os
import re
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from servers import Launcher

PROJECT = Path(__file__).resolve().parents[2]
DEPLOY = PROJECT / "deploy"
RANKWATCH = os.environ["RANKWATCH"]


def attempt(*command, **options):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=60, **options)


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.launch = Launcher(self.folder, self.addCleanup)

    def serve(self, *args, under=()):
        """Runs rankwatch with a deploy file's arguments, but with loopback ports of the test's own."""
        line = re.sub(r"--listen[=\0][^\0]*", "--listen=127.0.0.1:0", "\0".join(map(str, args)))
        if "--no-sensors" not in args:
            chrony = self.enterContext(socket.socket(type=socket.SOCK_DGRAM))
            chrony.bind(("127.0.0.1", 0))
            line = re.sub(r"\0--chrony=[^\0]*", "", line) + f"\0--chrony=127.0.0.1:{chrony.getsockname()[1]}"
        return self.launch.rankwatch([*under, RANKWATCH, *line.split("\0")])
