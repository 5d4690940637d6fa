"""The test case that sets up rankwatch and Prometheus. Run the tests with scripts/test-live."""

import json
import os
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from servers import Launcher, environment

PROJECT = Path(__file__).resolve().parents[2]
RANKWATCH = os.environ["RANKWATCH"]
FAKE_NVML_LIB = os.environ["FAKE_NVML_LIB"]


def write(path, content):
    """Replaces the file at once, so that no reader sees a part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.tmp")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    draft.replace(path)
    return path


class Case(unittest.TestCase):
    """Whatever a test starts through it ends with the test."""

    maxDiff = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.logs = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.launch = Launcher(self.logs, self.addCleanup)

    def write(self, name, content):
        return write(self.folder / name, content)

    def reserve_port(self, kind=socket.SOCK_STREAM):
        """A port of the test's own on which nothing answers."""
        held = self.enterContext(socket.socket(type=kind))
        held.bind(("127.0.0.1", 0))
        return held.getsockname()[1]

    def serve(self, *args, env=None, node=None, port=0, under=(), ready=True):
        """`node` is a folder with proc/, sys/ and the fake NVML's nvml/. Without one there are no sensors."""
        sensors = ["--no-sensors"]
        if node:
            for name in ("proc", "sys", "nvml"):
                (node / name).mkdir(parents=True, exist_ok=True)
            sensors = ["--procfs", node / "proc", "--sysfs", node / "sys", "--nvml-lib", FAKE_NVML_LIB]
            if "--chrony" not in args:
                sensors.append(f"--chrony=127.0.0.1:{self.reserve_port(socket.SOCK_DGRAM)}")
            env = {"FAKE_NVML": node / "nvml", **(env or {})}
        command = [*under, RANKWATCH, "serve", f"--listen=127.0.0.1:{port}", *sensors, *args]
        return self.launch.rankwatch(command, env, ready)

    def refusal(self, *args, env=None):
        """What `serve` prints when it does not start."""
        command = [RANKWATCH, "serve", "--listen=127.0.0.1:0", "--no-sensors", self.logs, *map(str, args)]
        done = subprocess.run(command, env=environment(env), capture_output=True, text=True, timeout=10)
        self.assertEqual(done.returncode, 2, done.stderr)
        return done.stdout + done.stderr

    def prometheus(self, config, *flags):
        """`config` is prometheus.yml as a dictionary. Scrapes begin some 5 s after the start."""
        home = Path(tempfile.mkdtemp(dir=self.logs))
        defaults = {"global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"}}
        file = write(home / "prometheus.yml", json.dumps(defaults | config, default=str))
        return self.launch.prometheus(file, home / "data", *flags)


def job(name, *servers, **settings):
    """An entry of `scrape_configs`."""
    return {"job_name": name, "static_configs": [{"targets": [server.address for server in servers]}], **settings}
