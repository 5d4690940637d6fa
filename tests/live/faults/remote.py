"""A read-only FUSE view of a folder. Like NFS, it tells of no write, and it can stop answering."""

import errno
import os
import select
import struct
import threading
from collections import Counter
from pathlib import Path

from . import sandbox

LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, INIT = 1, 2, 3, 14, 15, 18, 26
OPENDIR, READDIR, RELEASEDIR, INTERRUPT, BATCH_FORGET = 27, 28, 29, 36, 42
ROOT = 1
DIRECT_IO = 1
REQUEST = struct.Struct("<IIQQ16x")


class RemoteMount:
    def __init__(self, backing: Path, target: Path) -> None:
        self.answering = threading.Event()
        self.answering.set()
        # A node's id is its inode number, which its open handle keeps from being used again.
        self._handles = {ROOT: os.open(backing, os.O_RDONLY)}
        self._lookups = Counter()
        self._listings = {}
        self._device = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
        sandbox.mount("fuse", target, f"fd={self._device},rootmode=40000,user_id=0,group_id=0")

    def serve(self) -> None:
        while True:
            select.select([self._device], [], [])
            # A request that is left unread blocks its caller, yet lets it be killed.
            self.answering.wait()
            try:
                request = os.read(self._device, 1 << 17)
            except BlockingIOError:
                continue
            _, operation, unique, node = REQUEST.unpack_from(request)
            try:
                error, reply = 0, self._answer(operation, unique, node, request[REQUEST.size :])
            except OSError as failure:
                error, reply = -failure.errno, b""
            if reply is not None:
                os.write(self._device, struct.pack("<IiQ", 16 + len(reply), error, unique) + reply)

    def _answer(self, operation: int, unique: int, node: int, body: bytes) -> bytes | None:
        if operation == INIT:
            return struct.pack("<IIIIHHI40x", 7, 31, 0, 0, 0, 0, 4096)
        if operation == LOOKUP:
            handle = os.open(body.rstrip(b"\0"), os.O_RDONLY, dir_fd=self._handles[node])
            found = os.fstat(handle).st_ino
            if self._handles.setdefault(found, handle) != handle:
                os.close(handle)
            self._lookups[found] += 1
            return struct.pack("<Q32x", found) + self._attributes(found)
        if operation == FORGET:
            return self._forget([(node, *struct.unpack_from("<Q", body))])
        if operation == BATCH_FORGET:
            return self._forget(list(struct.iter_unpack("<QQ", body[8:])))
        if operation == GETATTR:
            return bytes(16) + self._attributes(node)
        if operation == OPEN:
            return struct.pack("<QI4x", 0, DIRECT_IO)
        if operation == READ:
            _, offset, size = struct.unpack_from("<QQI", body)
            return os.pread(self._handles[node], size, offset)
        if operation == OPENDIR:
            self._listings[unique] = [name.encode() for name in os.listdir(self._handles[node])]
            return struct.pack("<Q8x", unique)
        if operation == READDIR:
            return self._entries(*struct.unpack_from("<QQI", body))
        if operation == RELEASEDIR:
            del self._listings[struct.unpack_from("<Q", body)[0]]
            return b""
        if operation == RELEASE:
            return b""
        if operation == INTERRUPT:
            return None
        raise OSError(errno.ENOSYS, "not implemented")

    def _forget(self, counts: list[tuple[int, int]]) -> None:
        for node, count in counts:
            self._lookups[node] -= count
            if self._lookups[node] == 0:
                del self._lookups[node]
                os.close(self._handles.pop(node))

    def _attributes(self, node: int) -> bytes:
        it = os.fstat(self._handles[node])
        times = (it.st_atime_ns, it.st_mtime_ns, it.st_ctime_ns)
        seconds, nanoseconds = zip(*(divmod(time, 10**9) for time in times), strict=True)
        sizes = (it.st_ino, it.st_size, it.st_blocks)
        return struct.pack("<6Q5I20x", *sizes, *seconds, *nanoseconds, it.st_mode, it.st_nlink)

    def _entries(self, listing: int, offset: int, size: int) -> bytes:
        reply = b""
        for after, name in enumerate(self._listings[listing][offset:], offset + 1):
            entry = struct.pack("<QQII", after, after, len(name), 0) + name + bytes(-len(name) % 8)
            if len(reply) + len(entry) > size:
                break
            reply += entry
        return reply
