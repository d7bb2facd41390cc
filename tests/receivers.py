"""A webhook's receiver, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(ThreadingHTTPServer):
    """Answers with `status(body)`, and keeps the headers and body of each request that it takes."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook?key=hidden"
        self.status, self.requests = lambda _: 204, []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def events(self):
        """Each once, in order of first arrival."""
        bodies = {headers["webhook-id"]: body for headers, body in self.requests}
        return [json.loads(body) for body in bodies.values()]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if (status := self.server.status(body)) < 300:
            self.server.requests.append((dict(self.headers), body))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
