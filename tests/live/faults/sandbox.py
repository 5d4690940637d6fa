"""Namespaces of the run's own, so that no fault reaches the rest of the machine."""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
from pathlib import Path

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWPID, CLONE_NEWNET = 0x20000, 0x10000000, 0x20000000, 0x40000000
MS_REC, MS_PRIVATE = 0x4000, 0x40000
PR_SET_PDEATHSIG = 1
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
SYS_PIDFD_GETFD = 438

libc = ctypes.CDLL(None, use_errno=True)
_own_user_namespace = None


def checked(result: int, what: str) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")
    return result


def mount(kind: str, target: Path, options: str = "", flags: int = 0) -> None:
    result = libc.mount(kind.encode(), bytes(target), kind.encode(), ctypes.c_ulong(flags), options.encode())
    checked(result, f"mount {kind} on {target}")


def enter() -> None:
    """Returns in a child that is the first process of new user, mount, network and PID namespaces.

    The caller must have no threads yet, and exits with the child's status. Whatever the child starts or
    mounts ends with it.
    """
    global _own_user_namespace
    user, group = os.geteuid(), os.getegid()
    checked(libc.unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID), "unshare")
    for name, text in (("setgroups", "deny"), ("uid_map", f"0 {user} 1"), ("gid_map", f"0 {group} 1")):
        Path("/proc/self", name).write_text(text)
    if child := os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    checked(libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL), "prctl")
    mount("none", Path("/"), flags=MS_REC | MS_PRIVATE)
    mount("proc", Path("/proc"))
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    _own_user_namespace = os.readlink("/proc/self/ns/user")


def limit_watches(count: int) -> None:
    # In any other user namespace, this file would limit other people's programs.
    if os.readlink("/proc/self/ns/user") != _own_user_namespace:
        raise RuntimeError("the limit on watches is only ever set in the run's own user namespace")
    Path("/proc/sys/user/max_inotify_watches").write_text(str(count))


def borrow_handle(pid: int, number: int) -> int:
    """A copy of one of a child's file descriptors."""
    process = os.pidfd_open(pid)
    try:
        return checked(libc.syscall(SYS_PIDFD_GETFD, process, number, 0), "pidfd_getfd")
    finally:
        os.close(process)
