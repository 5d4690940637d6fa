"""Starts rankwatch and metric stores on loopback, waits for them, and asks them."""

import contextlib
import http.client
import json
import os
import re
import signal
import ssl
import subprocess
import tempfile
import time
import urllib.parse
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from samples import Samples, Scrape, Series

T = TypeVar("T")
Command = Sequence[object]
Env = Mapping[str, object] | None


def wait_for(what: str, probe: Callable[[], T | None], seconds: float = 20) -> T:
    """The probe's first answer that is true."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return found


def environment(extra: Env = None) -> dict[str, str]:
    """Without the caller's OTEL_* variables, which would send a test's data to their receiver."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    return own | {name: str(value) for name, value in (extra or {}).items()}


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str


class Server:
    """A process that announces its loopback address in its log."""

    def __init__(self, launcher: "Launcher", command: Command, announces: str, env: Env = None) -> None:
        with tempfile.NamedTemporaryFile(dir=launcher.logs, delete=False) as file:
            self.process = subprocess.Popen([*map(str, command)], stdout=file, stderr=file, env=environment(env))
        self.log_path, self.patience = Path(file.name), launcher.patience
        launcher.at_exit(self.stop, signal.SIGKILL)
        self.port = int(self.log_when(announces + r"127\.0\.0\.1:([1-9]\d*)\D")[1])
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}"

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def log_when(self, pattern: str) -> re.Match[str]:
        def search() -> re.Match[str] | None:
            has_ended, log = self.process.poll() is not None, self.log()
            found = re.search(pattern, log)
            assert found or not has_ended, f"{self.process.args!r} ended:\n{log}"
            return found

        return wait_for(f"{pattern!r} in the log", search, self.patience)

    def stop(self, how: int = signal.SIGTERM) -> int:
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(self.patience)

    def connect(self, tls: ssl.SSLContext | None = None) -> http.client.HTTPConnection:
        if tls:
            return http.client.HTTPSConnection(self.address, timeout=self.patience, context=tls)
        return http.client.HTTPConnection(self.address, timeout=self.patience)

    def get(
        self,
        path: str,
        headers: Mapping[str, str] | None = None,
        tls: ssl.SSLContext | None = None,
        method: str = "GET",
    ) -> Reply:
        with contextlib.closing(self.connect(tls)) as connection:
            connection.request(method, path, headers=headers or {})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode())


class Rankwatch(Server):
    def scrape(self, **options: Any) -> Scrape:
        reply = self.get("/metrics", **options)
        assert reply.status == 200, reply
        return Scrape(reply.text)

    def scrape_when(self, what: str, holds: Callable[[Scrape], object]) -> Scrape:
        return wait_for(what, lambda: scrape if holds(scrape := self.scrape()) else None)


class Prometheus(Server):
    def api(self, path: str, **parameters: object) -> Any:
        reply = self.get(f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        assert reply.status == 200, reply
        return json.loads(reply.text)["data"]

    def query(self, expression: str, **parameters: object) -> Samples:
        rows = self.api("query", query=expression, **parameters)["result"]
        return Samples(
            {Series.of(it["metric"].pop("__name__", ""), it["metric"]): float(it["value"][1]) for it in rows}
        )

    def query_when(self, expression: str, seconds: float = 20) -> Samples:
        return wait_for(expression, lambda: self.query(expression), seconds)


class Launcher(NamedTuple):
    """`at_exit` is a test's `addCleanup` or an ExitStack's `callback`, so that no server outlives its owner."""

    logs: Path
    at_exit: Callable[..., object]
    patience: float = 20

    def rankwatch(self, command: Command, env: Env = None, ready: bool = True) -> Rankwatch:
        server = Rankwatch(self, command, "listening on https?://", env)
        if ready:
            server.log_when("ready: serving")
        return server

    def prometheus(self, config: Path, data: Path, *flags: str, under: Command = ()) -> Prometheus:
        own = [f"--config.file={config}", f"--storage.tsdb.path={data}", "--web.listen-address=127.0.0.1:0"]
        server = Prometheus(self, [*under, "prometheus", *own, *flags], '"Listening on".* address=')
        server.log_when("Server is ready")
        return server

    def victoria(self, *command: str) -> Prometheus:
        """Any of VictoriaMetrics' programs."""
        return Prometheus(self, [*command, "-httpListenAddr=127.0.0.1:0"], "started server at http://")
