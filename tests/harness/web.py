"""A small HTTP server on loopback, for what the product calls."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def serve(lab, answer, tls=None):
    """Serves POST by `answer(request, body)`, which gives a status and a text. Returns the base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, text = answer(self, self.rfile.read(int(self.headers["Content-Length"])))
            with contextlib.suppress(OSError):
                self.send_response(status)
                self.send_header("Content-Length", str(len(text.encode())))
                self.end_headers()
                self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    lab.defer(server.server_close)
    lab.defer(server.shutdown)
    return f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
