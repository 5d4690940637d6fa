"""Starts rankwatch and Prometheus on loopback, and reads what they serve. Run the tests with scripts/test-live."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
import unittest
import urllib.parse
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parents[2]
RANKWATCH = os.environ["RANKWATCH"]
FAKE_NVML_LIB = os.environ["FAKE_NVML_LIB"]

SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]+|\\.)*+)"')


def wait_for(what, probe, seconds=20):
    """The probe's first answer that is true."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return found


def write(path, content):
    """Replaces the file at once, so that no reader sees a part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.tmp")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    draft.replace(path)
    return path


def environment(extra=None):
    """Without the caller's OTEL_* variables, which would send a test's data to their receiver."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    return own | {name: str(value) for name, value in (extra or {}).items()}


class Series(NamedTuple):
    name: str
    labels: frozenset

    @classmethod
    def of(cls, name, labels):
        return cls(name, frozenset(labels.items()))


class Samples(dict):
    """Values by series."""

    def select(self, name, /, **labels):
        return Samples({key: value for key, value in self.items() if key.name == name and labels.items() <= key.labels})

    def one(self, name, /, **labels):
        values = list(self.select(name, **labels).values())
        assert len(values) == 1, f"{name} {labels} has the values {values}"
        return values[0]

    def names(self):
        return {series.name for series in self}


class Scrape(Samples):
    def __init__(self, text):
        self.text, self.types, self.helps = text, {}, {}
        for line in text.split("\n"):
            if line.startswith("#"):
                _, keyword, name, words = line.split(" ", 3)
                {"TYPE": self.types, "HELP": self.helps}[keyword][name] = unescape(words)
            elif line:
                name, labels, value = SAMPLE.fullmatch(line).groups("")
                series = Series.of(name, {key: unescape(text) for key, text in LABEL.findall(labels)})
                assert series not in self, f"repeated: {line}"
                self[series] = float(value)


def unescape(text):
    return re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], text) if "\\" in text else text


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str


class Server:
    """A process that announces its loopback address in its log."""

    def __init__(self, case, command, announces, env=None):
        with tempfile.NamedTemporaryFile(dir=case.logs, delete=False) as file:
            self.process = subprocess.Popen([*map(str, command)], stdout=file, stderr=file, env=environment(env))
        self.log_path = Path(file.name)
        case.addCleanup(self.stop, signal.SIGKILL)
        self.port = int(self.log_when(announces + r"127\.0\.0\.1:([1-9]\d*)\D")[1])
        self.address = f"127.0.0.1:{self.port}"

    def log(self):
        return self.log_path.read_text(errors="replace")

    def log_when(self, pattern):
        def search():
            has_ended, log = self.process.poll() is not None, self.log()
            found = re.search(pattern, log)
            assert found or not has_ended, f"{self.process.args} ended:\n{log}"
            return found

        return wait_for(f"{pattern!r} in the log", search)

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(20)

    def connect(self, tls=None):
        if tls:
            return http.client.HTTPSConnection(self.address, timeout=20, context=tls)
        return http.client.HTTPConnection(self.address, timeout=20)

    def get(self, path, headers=None, tls=None, method="GET"):
        connection = self.connect(tls)
        try:
            connection.request(method, path, headers=headers or {})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode())
        finally:
            connection.close()


class Rankwatch(Server):
    def scrape(self, **options):
        reply = self.get("/metrics", **options)
        assert reply.status == 200, reply
        return Scrape(reply.text)

    def scrape_when(self, what, holds):
        return wait_for(what, lambda: holds(scrape := self.scrape()) and scrape)


class Prometheus(Server):
    def api(self, path, **parameters):
        reply = self.get(f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        assert reply.status == 200, reply
        return json.loads(reply.text)["data"]

    def query(self, expression, **parameters):
        rows = self.api("query", query=expression, **parameters)["result"]
        return Samples(
            {Series.of(it["metric"].pop("__name__", ""), it["metric"]): float(it["value"][1]) for it in rows}
        )

    def query_when(self, expression, seconds=20):
        return wait_for(expression, lambda: self.query(expression), seconds)


class Case(unittest.TestCase):
    """Whatever a test starts through it ends with the test."""

    maxDiff = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.logs = self.enterContext(tempfile.TemporaryDirectory())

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
        server = Rankwatch(self, command, "listening on https?://", env)
        if ready:
            server.log_when("ready: serving")
        return server

    def refusal(self, *args, env=None):
        """What `serve` prints when it does not start."""
        command = [RANKWATCH, "serve", "--listen=127.0.0.1:0", "--no-sensors", self.logs, *map(str, args)]
        done = subprocess.run(command, env=environment(env), capture_output=True, text=True, timeout=10)
        self.assertEqual(done.returncode, 2, done.stderr)
        return done.stdout + done.stderr

    def prometheus(self, config, *flags, program="prometheus"):
        """`config` is prometheus.yml as a dictionary. Scrapes begin some 5 s after the start."""
        home = Path(tempfile.mkdtemp(dir=self.logs))
        defaults = {"global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"}}
        write(home / "prometheus.yml", json.dumps(defaults | config, default=str))
        paths = [f"--config.file={home}/prometheus.yml", f"--storage.tsdb.path={home}/data"]
        command = [program, *paths, "--web.listen-address=127.0.0.1:0", *flags]
        server = Prometheus(self, command, '"Listening on".* address=')
        server.log_when("Server is ready")
        return server


def job(name, *servers, **settings):
    """An entry of `scrape_configs`."""
    return {"job_name": name, "static_configs": [{"targets": [server.address for server in servers]}], **settings}
