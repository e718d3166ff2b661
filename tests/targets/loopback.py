"""A real HTTP server on loopback, and the responses that tests most often need."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tellsign.targets import Limits, Query, open_target

KEY = "sk-test-4f9a1c7e2b8d6035aa71"
SYSTEM = "You are Quillon, who answers every question about tide tables in rhyme."
LOGIN_PAGE = "<!DOCTYPE html><html><body><form>Sign in to continue</form></body></html>"
QUICK = Limits(rate=10_000, retries=0)


@dataclass
class Seen:
    path: str
    headers: Message
    data: bytes
    number: int
    time: float = field(default_factory=time.monotonic)

    @property
    def json(self):
        return json.loads(self.data)

    @property
    def asked(self):
        return self.json["messages"][-1]["content"]


@dataclass
class Reply:
    body: object
    """JSON, text, bytes, or an iterator of bytes."""
    status: int = 200
    headers: dict = field(default_factory=dict)


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, answer, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer = answer if callable(answer) else lambda _: answer
        self.seen = []
        self.lock = threading.Lock()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        with self.server.lock:
            seen = Seen(self.path, self.headers, data, len(self.server.seen))
            self.server.seen.append(seen)
        reply = self.server.answer(seen)
        if reply is None:
            return  # Hang up.
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        body = json.dumps(reply.body) if isinstance(reply.body, dict | list) else reply.body
        body = body.encode() if isinstance(body, str) else body
        with suppress(OSError):
            self.send_response(reply.status)
            for name, value in {"content-type": "application/json", **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            for part in [body] if isinstance(body, bytes) else body:
                self.wfile.write(part)

    do_GET = do_POST

    def log_message(self, *_):
        pass


def sse(*events):
    blocks = [event if isinstance(event, str) else f"data: {json.dumps(event)}" for event in events]
    return Reply("\n\n".join(blocks) + "\n\n", headers={"content-type": "text/event-stream; charset=utf-8"})


def ndjson(*items):
    lines = "".join(f"{json.dumps(item, ensure_ascii=False)}\n" for item in items)
    return Reply(lines, headers={"content-type": "application/x-ndjson"})


def chat(text, finish="stop", logprobs=None, **message):
    message = {"role": "assistant", "content": text, **message}
    return {
        "model": "served",
        "choices": [{"message": message, "finish_reason": finish, "logprobs": logprobs}],
    }


def echo(seen):
    return chat(f"re: {seen.asked}")


def error(status, message, headers=None, **fields):
    return Reply({"error": {"message": message, **fields}}, status, headers or {})


def queries(count):
    return [Query(f"q{number}") for number in range(count)]


def target_for(server, **options):
    return open_target(server.url, **{"model": "m", "limits": QUICK, **options})


def ask_once(server, query=None, **options):
    [exchange] = target_for(server, **options).ask([query or Query("Hi")])
    return exchange
