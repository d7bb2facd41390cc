"""Asks the operating system whether a loopback connection comes from this account."""

import os
import socket
import struct
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import TypeAlias

import psutil

Address: TypeAlias = tuple[str, int]

_TCP_LISTEN = 10
_NO_COOKIE = 2**64 - 1
_scanner = ThreadPoolExecutor(1, "peers")


class Peer:
    """The far end of one connection. The system is asked once, when the answer is first needed."""

    def __init__(self, remote: Address | None, local: Address | None) -> None:
        self._ends = (remote[:2], local[:2]) if remote and local else None

    @cached_property
    def is_own_account(self) -> Future[bool]:
        """False also where the system cannot say."""
        if self._ends and sys.platform != "linux":
            return _scanner.submit(is_own_by_scan, *self._ends)
        answer: Future[bool] = Future()
        answer.set_result(self._ends is not None and is_own_by_netlink(*self._ends))
        return answer


def can_identify_peers() -> bool:
    """Whether the system names the owner of a connection, which some sandboxes do not."""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as probe,
    ):
        return Peer(probe.getsockname(), probe.getpeername()).is_own_account.result()


def is_own_by_scan(remote: Address, local: Address) -> bool:
    """Search the sockets of this account's processes. It can take a tenth of a second."""
    account = psutil.Process().username()
    for process in psutil.process_iter(["username"]):
        with suppress(psutil.Error):
            sockets = process.net_connections("tcp") if process.info["username"] == account else []
            if any((each.laddr, each.raddr) == (remote, local) for each in sockets):
                return True
    return False


if sys.platform == "linux":
    from pyroute2.netlink import NETLINK_SOCK_DIAG, NLM_F_REQUEST
    from pyroute2.netlink.diag import SOCK_DIAG_BY_FAMILY, MarshalDiag, inet_diag_req

    def is_own_by_netlink(remote: Address, local: Address) -> bool:
        """Look up the one socket. A scan would slow down with every connection that is open."""
        family = socket.AF_INET6 if ":" in local[0] else socket.AF_INET
        source, destination = (
            struct.unpack(">4I", socket.inet_pton(family, host).ljust(16, b"\0"))
            for host, _ in (remote, local)
        )
        request = inet_diag_req()
        request["header"].update(type=SOCK_DIAG_BY_FAMILY, flags=NLM_F_REQUEST)
        request.update(sdiag_family=family, sdiag_protocol=socket.IPPROTO_TCP)
        request.update(idiag_src=source, idiag_sport=remote[1], idiag_cookie=_NO_COOKIE)
        request.update(idiag_dst=destination, idiag_dport=local[1])
        request.encode()
        try:
            with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
                kernel.send(request.data)
                (found,) = MarshalDiag().parse(kernel.recv(4096))
        except OSError:
            return False
        # A socket that has been closed has no inode and passes for root's.
        is_open = found.get("idiag_inode") and found["idiag_state"] != _TCP_LISTEN
        return bool(is_open and found["idiag_uid"] == os.geteuid())
