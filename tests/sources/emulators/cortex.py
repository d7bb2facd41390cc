"""A Cortex service on a free loopback port, with a throw-away certificate authority."""

import json
import logging
import ssl
import threading
import time
from contextlib import suppress

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from baseline_rt.profiles import find_profile
from baseline_rt.sources.simulator import Simulator

CLIENT_ID, SECRET, TOKEN = "id-8d1f0c", "secret-55aa17c3", "token-91be40d2"
EPOC = "EPOCX-E5020001"
SENSORS = list(find_profile("epoc-x").channels)
RATE_HZ = 128


def _authority_like_emotivs():
    """A root with no keyUsage extension, which Python 3.13 refuses by default."""
    usual = trustme.CA()
    root = x509.load_pem_x509_certificate(usual.cert_pem.bytes())
    key = serialization.load_pem_private_key(usual.private_key_pem.bytes(), None)
    validity = root.not_valid_before_utc, root.not_valid_after_utc
    kept = [each for each in root.extensions if not isinstance(each.value, x509.KeyUsage)]
    builder = x509.CertificateBuilder(
        root.issuer, root.subject, key.public_key(), 1, *validity, kept
    )
    pem = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    return trustme.CA.from_pem(pem, usual.private_key_pem.bytes())


class Cortex:
    """`errors` maps a method to the codes of its next replies; `warnings` wait for a stream."""

    def __init__(self, folder):
        self.headsets = {EPOC: "discovered"}
        self.errors = {}
        self.warnings = []
        self.calls = []
        self.approved = True
        self.refusal = None
        self.silent = False
        self.n_to_lose = 0
        self.markers = []
        self.signal = Simulator(SENSORS, RATE_HZ, rails_uv=(0, 8400)).read(30 * RATE_HZ)
        authority = _authority_like_emotivs()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(self._tls)
        self._port = 0
        self.start()
        self.environment = {
            "BASELINE_RT_CORTEX_URL": f"wss://127.0.0.1:{self._port}",
            "BASELINE_RT_CORTEX_CA_FILE": str(folder / "ca.pem"),
            "BASELINE_RT_CORTEX_CLIENT_ID": CLIENT_ID,
            "BASELINE_RT_CORTEX_CLIENT_SECRET": SECRET,
        }

    def start(self):
        self._stopped = threading.Event()
        quiet = logging.Logger("mock", logging.CRITICAL)
        self._server = serve(self._talk, "127.0.0.1", self._port, ssl=self._tls, logger=quiet)
        self._port = self._server.socket.getsockname()[1]
        self._thread = threading.Thread(target=self._server.serve_forever, daemon=True)
        self._thread.start()

    def stop(self):
        self._stopped.set()
        self._server.shutdown()
        self._thread.join()

    def count(self, method):
        return sum(name == method for name, _ in self.calls)

    def _talk(self, socket):
        began_at, n_sent, stopped = None, 0, self._stopped
        with suppress(ConnectionClosed):
            while not stopped.is_set():
                with suppress(TimeoutError):
                    request = json.loads(socket.recv(timeout=0.03))
                    # A warning about someone else's headset, where the reply is expected.
                    other = {"code": 103, "message": {"headsetId": "MN8-OTHER"}}
                    socket.send(json.dumps({"warning": other}))
                    socket.send(json.dumps({"id": request["id"], **self._reply(request)}))
                    began_at = time.time() if request["method"] == "subscribe" else None
                while began_at and self.warnings:
                    socket.send(json.dumps({"warning": self.warnings.pop(0)}))
                while began_at and n_sent < (time.time() - began_at) * RATE_HZ:
                    for message in self._messages(n_sent):
                        socket.send(json.dumps({**message, "time": began_at + n_sent / RATE_HZ}))
                    n_sent += 1

    def _messages(self, number):
        if self.n_to_lose:
            self.n_to_lose -= 1
        elif not self.silent:
            values = self.signal[number % len(self.signal)].tolist()
            markers, self.markers = self.markers, []
            yield {"eeg": [number % RATE_HZ, int(number == 20), *values, 0, 0, markers]}
            if number % 64 == 0:
                yield {"dev": [4, 1, [4] * 13 + [2, 90], 80]}

    def _reply(self, request):
        method, parameters = request["method"], request["params"]
        self.calls.append((method, parameters))
        if codes := self.errors.get(method):
            return {"error": {"code": codes.pop(0), "message": f"Bad call {parameters}"}}
        if parameters.get("clientSecret", SECRET) != SECRET:
            return {"error": {"code": -32021, "message": "Invalid client credentials."}}
        if parameters.get("command") == "connect":
            self.headsets[parameters["headset"]] = "connected"
        results = {
            "requestAccess": {"accessGranted": self.approved},
            "authorize": {"cortexToken": TOKEN},
            "queryHeadsets": [
                {"id": name, "status": status, "settings": {"eegRate": RATE_HZ}}
                for name, status in self.headsets.items()
            ],
            "createSession": {"id": f"session-{self.count('createSession')}"},
            "subscribe": self._subscription(),
        }
        return {"result": results.get(method, {})}

    def _subscription(self):
        eeg = ["COUNTER", "INTERPOLATED", *SENSORS, "RAW_CQ", "MARKER_HARDWARE", "MARKERS"]
        dev = ["Battery", "Signal", [*SENSORS, "OVERALL"], "BatteryPercent"]
        success = [{"streamName": "dev", "cols": dev}]
        if self.refusal:
            failure = {"streamName": "eeg", "code": self.refusal, "message": "Refused."}
            return {"success": success, "failure": [failure]}
        return {"success": [{"streamName": "eeg", "cols": eeg}, *success], "failure": []}
