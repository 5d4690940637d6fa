"""What the checks of deploy/ share. Run them with scripts/test-deploy."""

import os
import re
import signal
import socket
import subprocess
import tempfile
import time
import unittest
import urllib.parse
import urllib.request
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
DEPLOY = PROJECT / "deploy"
RANKWATCH = os.environ["RANKWATCH"]


def attempt(*command, **options):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=60, **options)


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


def wait_for(what, probe):
    deadline = time.monotonic() + 20
    while not (found := probe()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return found


def get(address, path):
    """The page, or nothing while the server is not ready."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}{path}") as reply:
            return reply.read().decode()
    except OSError:
        return ""


def wait_for_series(prometheus, query):
    wait_for(query, lambda: '"value"' in get(prometheus, "/api/v1/query?query=" + urllib.parse.quote(query)))


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, *command, announces):
        """Starts a server that ends with the test, and returns the address that its log announces."""
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
            process = subprocess.Popen([str(word) for word in command], stderr=file, start_new_session=True)
        log = Path(file.name)
        self.addCleanup(process.wait)
        self.addCleanup(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGTERM))

        def address():
            assert process.poll() is None, f"{command} ended:\n{log.read_text()}"
            return re.search(announces + r"(127\.0\.0\.1:[1-9]\d*)\s", log.read_text())

        return wait_for("the address", address)[1]

    def serve(self, *args, under=()):
        """Runs rankwatch with a deploy file's arguments, but with loopback ports of the test's own."""
        line = re.sub(r"--listen[=\0][^\0]*", "--listen=127.0.0.1:0", "\0".join(map(str, args)))
        if "--no-sensors" not in args:
            chrony = socket.socket(type=socket.SOCK_DGRAM)
            self.addCleanup(chrony.close)
            chrony.bind(("127.0.0.1", 0))
            line = re.sub(r"\0--chrony=[^\0]*", "", line) + f"\0--chrony=127.0.0.1:{chrony.getsockname()[1]}"
        address = self.start(*under, RANKWATCH, *line.split("\0"), announces="listening on http://")
        wait_for("readiness", lambda: get(address, "/-/ready"))
        return address

    def prometheus(self, config):
        flags = [f"--config.file={config}", f"--storage.tsdb.path={self.folder}/data", "--web.listen-address=127.0.0.1:0"]
        return self.start("prometheus", *flags, announces='"Listening on".* address=')
