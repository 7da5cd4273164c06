"""Helpers that the tests share."""

import json
import os
import runpy
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

import rolecall
import warm
from frameworks import libraries_in
from rolecall._internal.backends.script import Script
from rolecall._internal.backends.server import Server
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.readers import twin

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "native_examples"
FIXTURES = ROOT / "tests" / "fixtures"


def installed(requirement):
    wanted = Requirement(requirement)
    return version(wanted.name) in wanted.specifier


def only_with(requirement):
    """Marks a test of something that older versions of a framework do not have."""
    return pytest.mark.skipif(not installed(requirement), reason=f"needs {requirement}")


def say(sender, type=None, content=None, **more):
    return {
        "kind": "message",
        "sender": sender,
        "type": type,
        "content": f"{type} by {sender}" if content is None else content,
        **more,
    }


def call(role, tool, status="ok", result="done", **arguments):
    return [
        {"kind": "tool_call", "role": role, "tool": tool, "arguments": arguments},
        {"kind": "tool_result", "role": role, "tool": tool, "status": status, "content": result},
    ]


def run_of(*events, stop="completed", **fields):
    flat = [event for item in events for event in (item if isinstance(item, list) else [item])]
    return rolecall.Run(events=flat, stop={"reason": stop} if isinstance(stop, str) else stop, **fields)


def check(contract, run):
    """Also proves that the Run's twin, which `rolecall check` reads, gets the same verdict."""
    contract = rolecall.Contract.load(contract)
    verdict, raw = contract.check(run), run.model_dump_json().encode()
    if not contract._runs_python and (parsed := twin.parse(raw)):
        assert contract._verdict(parsed) == verdict
    return verdict


def codes(contract, run):
    return {finding.code for finding in check(contract, run).findings}


def events(run, kind):
    return [event for event in run.events if event.kind == kind]


def senders(run):
    return [message.sender for message in events(run, "message")]


def said(run):
    return [(message.sender, message.content) for message in events(run, "message")]


def results(run):
    return [(result.role, result.tool, result.status) for result in events(run, "tool_result")]


def faults(run):
    return [event.fault for event in run.events if event.fault]


def example(path):
    """The names that an example defines, without running it."""
    return runpy.run_path(str(EXAMPLES / path))


def example_script(name, **changes):
    script = yaml.safe_load((EXAMPLES / name / "script.yaml").read_text())
    return {**script, "replies": script["replies"] | changes}


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def refused(self, *words):
        assert self.code == 2 and "Traceback" not in self.err, self
        assert all(word in self.err.splitlines()[-1] for word in words), self


def _texts(files):
    return (file.read_text(errors="replace") for file in files if file.is_file())


class Shell:
    """Runs the command in a scratch folder, without a key.

    It forks from a process that has the app's frameworks loaded. Set `is_cold` for a test of imports or start-up.
    """

    def __init__(self, folder):
        self.folder, self.is_cold = folder, sys.platform != "linux"
        self.env = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
        self.env |= {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder / ".config")}

    def python(self, *args, stdin=b"", timeout=180):
        args = list(map(str, args))
        read_at_start = (name for name in self.env if name.startswith(("PYTHON", "LANG", "LC_")))
        if self.is_cold or any(self.env[name] != os.environ.get(name) for name in read_at_start):
            options = {"cwd": self.folder, "env": self.env, "input": stdin, "timeout": timeout}
            done = subprocess.run([sys.executable, *args], capture_output=True, **options)
            code, out, err = done.returncode, done.stdout, done.stderr
        else:
            code, out, err = warm.run(args, self._libraries(args), self.folder, self.env, stdin, timeout)
        return Done(code, out.decode(), err.decode())

    def _libraries(self, args):
        """Those that the code among the arguments imports, or else the code in the folder."""
        named = [self.folder / each for each in args if each.endswith(".py") and "\n" not in each]
        nearby = (each for each in self.folder.rglob("*.py") if "native_examples" not in each.parts)
        return libraries_in([*args, *_texts(named)]) or libraries_in(_texts(nearby))

    def __call__(self, *args, **options):
        return self.python("-P", "-m", "rolecall", *args, **options)

    def start(self, *args):
        command, pipe = [sys.executable, "-P", "-m", "rolecall", *map(str, args)], subprocess.PIPE
        heeds_ctrl_c = partial(
            signal.signal, signal.SIGINT, signal.SIG_DFL
        )  # a background job inherits that it is ignored
        pipes = {"stdin": pipe, "stdout": pipe, "stderr": pipe, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=self.env, preexec_fn=heeds_ctrl_c, **pipes)

    def write(self, name, value):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(value, rolecall.Run):
            value = value.model_dump_json() + "\n"
        elif not isinstance(value, str | bytes):
            value = yaml.safe_dump(value, sort_keys=False) if name.endswith(".yaml") else json.dumps(value)
        path.write_bytes(value if isinstance(value, bytes) else value.encode())
        return path

    def app(self, source, *flags, contract=None, script=None):
        self.write("app.py", source)
        self.write("contract.yaml", contract or {"name": "bare"})
        if script is not None:
            self.write("script.yaml", script)
        return self("run", "app.py", "--out", "out.json", *flags)

    def saved(self, name="out.json"):
        return rolecall.read(self.folder / name)


@contextmanager
def server(respond):
    """A server on loopback. `respond(path, body)` gives JSON, or (status, headers, bytes). Yields (url, bodies)."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            answer = respond(self.path, received[-1])
            if isinstance(answer, dict):
                answer = 200, {"content-type": "application/json"}, json.dumps(answer).encode()
            self.send_response(answer[0])
            for name, value in {**answer[1], "content-length": len(answer[2])}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(answer[2])

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{running.server_port}/v1", received
        finally:
            running.shutdown()


@contextmanager
def served(script):
    """The server of `rolecall serve`, to stand for a real provider. Yields its address."""
    with Server(Script(script, RoleNames({})), 0, print) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{running.server_port}"
        finally:
            running.shutdown()


def provider_settings(url, key):
    """They send a desk's requests to `served`, whether its framework's own API is OpenAI's or Gemini."""
    return {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": key, "GOOGLE_GEMINI_BASE_URL": url, "GOOGLE_API_KEY": key}


def completion(text, reason="stop"):
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", "content": text}}
    usage = {"prompt_tokens": 11, "completion_tokens": 4, "total_tokens": 15}
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 0,
        "model": "gpt-4.1-mini-2025-04-14",
        "choices": [choice],
        "usage": usage,
    }
