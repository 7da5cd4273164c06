"""What `rolecall run` adds to an app, and how soon `rolecall check` answers."""

import json
import sys
import tempfile
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from _measure import EXAMPLES, ROLECALL, command, compare

DELIVERY = EXAMPLES / "delivery"


class InstantProvider(BaseHTTPRequestHandler):
    """Gives the delivery apps as many replies as their script does. Its CPU time is not counted."""

    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        text = "ACCEPTED" if len(asked["messages"]) > 5 else f"Reply {len(json.dumps(asked))}."
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        reply = {
            "id": "c",
            "object": "chat.completion",
            "created": 0,
            "model": "m",
            "choices": [choice],
            "usage": usage,
        }
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: object) -> None:
        pass


with ThreadingHTTPServer(("127.0.0.1", 0), InstantProvider) as server, tempfile.TemporaryDirectory() as folder:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, saved = f"http://127.0.0.1:{server.server_port}/v1", Path(folder, "run.json")
    for app in ("autogen_team.py", "crewai_flow.py"):
        ours = partial(command, ROLECALL, "run", DELIVERY / app, "--out", saved, cpu=True)
        alone = partial(command, sys.executable, DELIVERY / app, cpu=True, OPENAI_BASE_URL=url)
        compare(f"run {app}, CPU", ours, alone, "at most 1.15x", rounds=5)
    server.shutdown()
    check = partial(command, ROLECALL, "check", saved, "--contract", DELIVERY / "contract.yaml")
    floor = partial(command, sys.executable, "-c", "from pydantic import BaseModel\nclass A(BaseModel): x: int")
    compare("check one Run", check, floor, "at most 2x", rounds=21)
