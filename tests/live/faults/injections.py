"""The faults. Each holds until it is seen to bite, and raises if it does not, or if the exporter does not go on."""

import contextlib
import fcntl
import os
import resource
import shutil
import signal
import socket
import sys
import termios
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random

from receiver import Answer
from samples import Samples
from servers import wait_for

from . import sandbox
from .world import PATIENCE, PORT, World

MAX_CONNECTIONS = 256


def total(scrape: Samples, name: str, **labels: str) -> float:
    return sum(scrape.select(f"rankwatch_{name}", **labels).values())


def kill(world: World, random: Random) -> None:
    with world.outage():
        world.is_restarting = True
        assert world.exporter.stop(signal.SIGKILL) == -signal.SIGKILL, "it had ended already"
        world.ledger.upset()
        time.sleep(random.uniform(0, 2))
        world.start_exporter()
        world.ledger.upset()
        world.is_restarting = False


@contextlib.contextmanager
def _stopped(world: World) -> Iterator[None]:
    world.exporter.process.send_signal(signal.SIGSTOP)
    try:
        wait_for("it to stop", lambda: world.status("State") == "T", PATIENCE)
        yield
    finally:
        world.exporter.process.send_signal(signal.SIGCONT)


def suspend(world: World, random: Random) -> None:
    def missed(scrape: Samples) -> float:
        return total(scrape, "sensor_missed_samples_total", sensor="memory")

    before = missed(world.until("anything"))
    with _stopped(world):
        # The longest outlasts the time after which a read counts as hung.
        time.sleep(random.choices((1.5, 3, 12), (5, 4, 1))[0])
    world.until("the missed samples", lambda scrape: missed(scrape) >= before + 10)


def overflow(world: World, random: Random) -> None:
    capacity = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    with _stopped(world), contextlib.ExitStack() as stack:
        queue = sandbox.borrow_handle(world.exporter.process.pid, world.notifications())
        stack.callback(os.close, queue)
        # Two files, because the kernel merges equal events in a row.
        files = [stack.enter_context((world.results / name).open("wb", 0)) for name in (".a", ".b")]

        def queued_after(events: int) -> int:
            for number in range(events):
                files[number % 2].write(b".")
            return int.from_bytes(fcntl.ioctl(queue, termios.FIONREAD, bytes(4)), sys.byteorder)

        full = queued_after(capacity + 1)
        assert queued_after(10) == full >= 16 * capacity, "the queue still takes events"
        time.sleep(random.uniform(0.5, 1.5))
    world.probe("overflow")


def no_watches(world: World, _: Random) -> None:
    folder = world.results / "unwatched"
    sandbox.limit_watches(0)
    try:
        # The second row comes when the folder is known, so that only its own poll can find it.
        for _ in range(2):
            world.probe("watches", folder.name)
        assert folder.stat().st_ino not in world.watched_inodes(), "the new folder got a watch"
        assert "max_user_watches is used up" in world.exporter.log(), "the log does not name the limit"
    finally:
        sandbox.limit_watches(2**31 - 1)
        shutil.rmtree(folder)


def no_handles(world: World, random: Random) -> None:
    pid, logged = world.exporter.process.pid, len(world.exporter.log())
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    with world.outage():
        try:
            resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, usual[1]))
            time.sleep(random.uniform(0.5, 2))
            wait_for("EMFILE in the log", lambda: "Too many open files" in world.exporter.log()[logged:], PATIENCE)
            # With hardly any to spare, some opens work and some fail.
            resource.prlimit(pid, resource.RLIMIT_NOFILE, (len(world.handles()) + 2, usual[1]))
            time.sleep(1)
        finally:
            resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)
        world.probe("handles")


def stalled_clients(world: World, random: Random) -> None:
    with contextlib.ExitStack() as stack:

        def connect(request: bytes) -> socket.socket:
            client = stack.enter_context(socket.create_connection(("127.0.0.1", PORT), PATIENCE))
            client.sendall(request)
            return client

        # Far more replies than the sockets' buffers hold.
        deaf = connect(b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n" * 200)
        deaf.recv(1)
        # A new scraper is as silent as these until its request is read, and may be closed with them.
        with world.outage():
            oldest = connect(b"")
            for _ in range(MAX_CONNECTIONS + 40):
                connect(random.choice((b"", b"GET /metrics HT")))
            assert oldest.recv(1) == b"", "the oldest silent client was not closed"
        wait_for("the silent clients to hold handles", lambda: len(world.handles()) > MAX_CONNECTIONS - 10, PATIENCE)
        wait_for("a reply to be stuck", lambda: _unsent_bytes(deaf) > 0, PATIENCE)
        world.probe("clients")


def _unsent_bytes(client: socket.socket) -> int:
    """What the server's end of the connection has yet to get rid of."""
    for line in Path("/proc/net/tcp").read_text().splitlines():
        _, _, remote, _, queues, *_ = line.split()
        if remote.endswith(f":{client.getsockname()[1]:04X}"):
            return int(queues.partition(":")[0], 16)
    return 0


def hung_mount(world: World, _: Random) -> None:
    world.remote.answering.clear()
    try:
        world.until("the hang", lambda scrape: total(scrape, "file_problem", reason="hung"))
        world.probe("mount")
    finally:
        world.remote.answering.set()


def unreadable_folder(world: World, random: Random) -> None:
    folder = world.folders["locked"]
    folder.chmod(0)
    try:
        world.until("the folder", lambda scrape: total(scrape, "file_problem", path=str(folder), reason="unreadable"))
        world.probe("folder")
        time.sleep(random.uniform(0, 4))
    finally:
        folder.chmod(0o755)


def full_disk(world: World, _: Random) -> None:
    filler = world.windows / ".filler"

    def fill() -> bool:
        with contextlib.suppress(OSError), filler.open("ab", 0) as file:
            while True:
                file.write(bytes(1 << 20))
        return True

    def waits(scrape: Samples) -> bool:
        return total(scrape, "windows_unstored") > 0 and "No space left on device" in world.exporter.log()

    # A kill or a clock step can keep the row from ever being due, and a write in progress can free a block for it.
    for _ in range(10):
        try:
            with world.window("full-disk"):
                time.sleep(1)
                fill()
            for _ in range(6):
                if fill() and waits(world.until("anything")):
                    return world.probe("disk")
        finally:
            filler.unlink(missing_ok=True)
    raise AssertionError("no row had to wait")


def clock_step(world: World, random: Random) -> None:
    ahead = random.choice((-1, 1)) * random.choice((300, 3600, 86400))

    def is_stepped(scrape: Samples) -> bool:
        return abs(total(scrape, "heartbeat_timestamp_seconds") - time.time() - ahead) < 100

    world.set_clock(ahead)
    try:
        world.until("the step", is_stepped)
        world.probe("clock")
        time.sleep(random.uniform(0, 4))
    finally:
        world.set_clock(0)


def hung_gpu(world: World, random: Random) -> None:
    def working(scrape: Samples) -> list[str]:
        return sorted(dict(series.labels)["device"] for series in scrape.select("rankwatch_gpu_power_watts"))

    world.until("both GPUs", lambda scrape: working(scrape) == ["GPU-0", "GPU-1"])
    world.set_gpu(0, "hang=1")
    try:
        world.until("only the other GPU", lambda scrape: working(scrape) == ["GPU-1"])
        world.probe("gpu")
        time.sleep(random.uniform(0, 3))
    finally:
        world.set_gpu(0)


def lost_receiver(world: World, random: Random) -> None:
    def has_failed(scrape: Samples) -> bool:
        return total(scrape, "otlp_failed_requests_total") > (before if world.exporter is exporter else 0)

    exporter, before = world.exporter, total(world.until("anything"), "otlp_failed_requests_total")
    if random.random() < 0.5:
        world.receiver.usual = Answer(stalls=True)
        time.sleep(3)
    world.receiver.release.set()
    world.receiver.stop()
    try:
        world.until("a failed push", has_failed)
        world.probe("receiver")
        time.sleep(random.uniform(0, 3))
    finally:
        world.start_receiver()
    pushes = world.counts["OTLP requests"]
    wait_for("pushes to go on", lambda: world.counts["OTLP requests"] > pushes, PATIENCE)


# These take turns, since each needs the process as it usually is.
IN_TURN = (kill, suspend, overflow, no_watches, no_handles, stalled_clients)

# These overlap with those, and with each other.
ALONGSIDE = (hung_mount, unreadable_folder, full_disk, clock_step, hung_gpu, lost_receiver)
