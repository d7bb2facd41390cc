"""Input past each stated limit is refused quickly, by a service whose memory is capped."""

import resource
import select
import time
import zipfile
from contextlib import ExitStack, suppress

import psutil
from websockets.exceptions import InvalidStatus

from tests.resilience.rig import assert_unharmed, handshake, peak_memory_mb, raw_socket
from tests.servers import Server
from tests.store.samples import zipped

_SPARE_MB = 600
_PATIENCE_S = 30
_BASELINE_IMPORT = "/people/ana/baselines/import?device=push"


def limits(folder, limit_s=5):
    with Server(folder, "--max-streams", 3, "--max-sockets", 3) as server:
        process = psutil.Process(server.process.pid)
        stream = server.open()
        cap = process.memory_info().data + _SPARE_MB * 2**20
        process.rlimit(resource.RLIMIT_DATA, (cap, cap))
        resting_mb, took = peak_memory_mb(server), {}
        for name, attempt, expected in _cases(server, stream):
            began_at = time.monotonic()
            assert (outcome := attempt()) in expected, (name, outcome)
            took[name] = time.monotonic() - began_at
            assert_unharmed(server)
        grown_mb = peak_memory_mb(server) - resting_mb
    slowest = max(took, key=took.get)
    assert took[slowest] < limit_s, took
    return (
        f"{len(took)} refusals with {_SPARE_MB} MB to spare; peak memory grew {grown_mb:.0f} MB; "
        f"the slowest ({slowest}) took {took[slowest]:.1f} s"
    )


def _cases(server, stream):
    def post(path, content):
        return lambda: server.http.post(path, content=content).status_code

    def flood(head, piece=b"a" * 2**20):
        return lambda: _flood(server, head, piece)

    def request(path, header):
        return f"POST /v1{path} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n".encode()

    huge, chunked = f"Content-Length: {2**40}", "Transfer-Encoding: chunked"
    chunk = b"100000\r\n" + b" " * 2**20 + b"\r\n"
    bomb = zipped({"manifest.json": bytes(2**26)})
    start_of_baseline = b'{"type": "baseline-rt baseline", "format": 1, "settings": {"bands":'
    cut_off = [b"413", b"400", b"414", b"431", b""]  # a reset can overtake the reply
    return [
        ("a long body", flood(request("/streams", huge)), cut_off),
        ("an endless body", flood(request("/streams", chunked), chunk), cut_off),
        ("an endless path", flood(b"GET /"), cut_off),
        ("an endless header", flood(b"GET / HTTP/1.1\r\nX: "), cut_off),
        ("endless headers", flood(b"GET / HTTP/1.1\r\n", b"X: y\r\n" * 175_000), cut_off),
        ("a deep body", post("/streams", b"[" * 100_000 + b"]" * 100_000), [413]),
        ("a long number", post("/streams", b'{"seed": ' + b"9" * 200_000 + b"}"), [422]),
        ("a long baseline", flood(request(_BASELINE_IMPORT, huge)), cut_off),
        ("an endless baseline", flood(request(_BASELINE_IMPORT, chunked), chunk), cut_off),
        ("a deep baseline", post(_BASELINE_IMPORT, start_of_baseline + b"[" * 10**6), [422]),
        ("a wide baseline", post(_BASELINE_IMPORT, _wide(start_of_baseline, b"}}")), [413, 422]),
        ("a long export", flood(request("/people/ana/import", huge)), cut_off),
        ("a zip bomb", post("/people/ana/import", bomb), [422]),
        ("a wide export", post("/people/ana/import", _wide_export()), [422]),
        ("a long message of samples", lambda: _send_long_message(server, stream), [1009]),
        ("a flood of markers", lambda: _mark_until_refused(server, stream), [429]),
        ("too many sockets", lambda: _connect_until_refused(server), [429]),
        ("too many streams", lambda: _open_until_refused(server), [429]),
    ]


def _wide(start, end, item=b"[],"):
    """A few bytes for each of very many values."""
    return start + b"[" + item * (60 * 2**20 // len(item)) + item[:-1] + b"]" + end


def _wide_export():
    streams = _wide(b'{"channels":', b"}", b'"ab",')
    manifest = b'{"format": 1, "person": "ana"}'
    files = {"manifest.json": manifest, "baselines.jsonl": b"", "streams.jsonl": streams}
    return zipped(files, zipfile.ZIP_STORED)


def _flood(server, head, piece):
    """The status with which the service ends a flood of bytes, or nothing if it just hangs up."""
    with raw_socket(server, head) as connection, suppress(ConnectionError):
        gives_up_at = time.monotonic() + _PATIENCE_S
        while time.monotonic() < gives_up_at:
            connection.sendall(piece)
            if select.select([connection], [], [], 0)[0]:
                return connection.recv(12)[9:]
        return b"no refusal"
    return b""


def _send_long_message(server, stream):
    with raw_socket(server, handshake(f"/streams/{stream}/samples")) as sender:
        sender.recv(4096)
        sender.sendall(b"\x82\xff" + (2**40).to_bytes(8) + bytes(4))
        return int.from_bytes(sender.recv(4)[2:])


def _mark_until_refused(server, stream):
    """They go out back to back, since a client that awaits each reply may be under the rate."""
    body = '{"label": "a"}'
    head = f"POST /v1/streams/{stream}/markers HTTP/1.1\r\nHost: localhost\r\n"
    batch = f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode() * 100
    with raw_socket(server, b"") as connection:
        for _ in range(200):
            connection.sendall(batch)
            replies = b""
            while replies.count(b"HTTP/1.1 ") < 100:
                replies += connection.recv(65_536)
            if b"HTTP/1.1 429" in replies:
                return 429
    return None


def _connect_until_refused(server):
    with ExitStack() as clients:
        try:
            for _ in range(4):
                clients.enter_context(server.connect("/ws"))
        except InvalidStatus as refusal:
            return refusal.response.status_code
    return None


def _open_until_refused(server):
    replies = [server.http.post("/streams", json={"device": "simulator"}) for _ in range(3)]
    return replies[-1].status_code
