"""A server with both vendors' protocols, whose answers a test writes."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKENS = 1000  # Of each exchange.


@dataclass
class Stopped:
    """An answer that ends for a reason: "length" or "refusal"."""

    reason: str
    text: str = ""


@dataclass
class Status:
    code: int
    message: str = "no"


def _body(path, answer):
    reason, text = (answer.reason, answer.text) if isinstance(answer, Stopped) else ("", answer)
    if path.endswith("/messages"):
        return {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": text}],
            "stop_reason": {"": "end_turn", "length": "max_tokens"}.get(reason, reason),
            "usage": {"input_tokens": TOKENS - 1, "output_tokens": 1},
        }
    message = {"refusal": text} if reason == "refusal" else {"content": text}
    finish = "length" if reason == "length" else "stop"
    return {
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"total_tokens": TOKENS},
    }


class FakeModel(ThreadingHTTPServer):
    """`edits` are the answers to the requests for code, in turn; the last is repeated."""

    def __init__(self, vendor):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.vendor = vendor
        self.edits, self.ranking, self.critique = [], "vector_access", "Wide tiles pay."
        self.override = lambda request: None
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def flags(self):
        url = f"http://127.0.0.1:{self.server_port}" + ("/v1" if self.vendor == "openai" else "")
        return [f"--model={self.vendor}:fake", f"--model-url={url}"]

    def asked(self, purpose):
        return [request for request in self.requests if request["purpose"] == purpose]

    def answer(self, request):
        last = request["body"]["messages"][-1]["content"]
        request["last"] = last
        is_plan, is_critique = "Rank the recipes" in last, "Rewrite the guidance" in last
        request["purpose"] = "plan" if is_plan else "critique" if is_critique else "edit"
        self.requests.append(request)
        if (special := self.override(request)) is not None:
            return special
        if request["purpose"] != "edit":
            return self.ranking if is_plan else self.critique
        return self.edits.pop(0) if len(self.edits) > 1 else self.edits[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        request = {"body": json.loads(raw), "headers": str(self.headers), "size": len(raw)}
        request["path"], _, request["query"] = self.path.partition("?")
        answer = self.server.answer(request)
        if isinstance(answer, Status):
            error = {"type": "error", "error": {"type": "api_error", "message": answer.message}}
            code, body = answer.code, json.dumps(error).encode()
        else:
            code = 200
            body = (
                answer
                if isinstance(answer, bytes)
                else json.dumps(_body(request["path"], answer)).encode()
            )
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
