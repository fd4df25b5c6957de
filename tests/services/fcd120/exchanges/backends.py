"""A stand-in for an OpenLineage backend, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Backend:
    """`status_for` gives each event its answer."""

    def __init__(self):
        self.events, self.tokens = [], set()
        self.status_for = lambda _event: 200
        backend = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                event = json.loads(self.rfile.read(int(self.headers["content-length"])))
                status = backend.status_for(event)
                backend.tokens.add(self.headers["authorization"])
                if status == 200:
                    backend.events.append(event)
                self.send_response(status)
                self.send_header("location", "/elsewhere")
                self.end_headers()

            def do_GET(self):
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *_exception):
        self._server.shutdown()
        self._server.server_close()


def ends(events):
    """The runs that have no parent, as they ended."""
    own = [each for each in events if "parent" not in each["run"].get("facets", {})]
    return [each for each in own if each["eventType"] != "START"]
