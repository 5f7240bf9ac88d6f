"""An OpenAI-compatible endpoint on loopback."""

import json
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from plantwatch_extraction.model.replies import request_key


@cache
def _recording():
    return json.loads((Path(__file__).parent / "smollm2-replies.json").read_text())


def recorded(request):
    """What SmolLM2-1.7B-Instruct really replied to this very request."""
    if reply := _recording().get(request_key(request)):
        return 200, reply
    return 404, {"error": "a question has changed; record again as docs/extraction.md says"}


def chat(answer, tokens=10):
    """A scripted reply, for error cases."""
    content = answer if isinstance(answer, str) else json.dumps(answer)
    return 200, {"choices": [{"message": {"content": content}}], "usage": {"total_tokens": tokens}}


class Loopback:
    """`reply` takes a request and gives a status, a body and perhaps headers."""

    def __init__(self, reply):
        self.reply = reply
        self.requests = []
        self.headers = []
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                outer.requests.append(request)
                outer.headers.append(self.headers)
                status, body, *headers = outer.reply(request)
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                usual = {"Content-Type": "application/json", "Retry-After-Ms": "1"}
                for name, value in (usual | dict(*headers)).items():
                    self.send_header(name, value)
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self.server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.server.shutdown()
        self.server.server_close()
