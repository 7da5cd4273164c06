"""What `rolecall run` adds to an app, what unused adapters cost, and how soon `rolecall check` answers."""

import subprocess
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path

from _measure import EXAMPLES, ROLECALL, command, compare

from rolecall._internal.backends.script import Script
from rolecall._internal.backends.server import Server
from rolecall._internal.contract.role_names import RoleNames

DELIVERY = EXAMPLES / "delivery"
APPS = [*sorted(DELIVERY.glob("*.py")), EXAMPLES / "refund_flow/slice.py"]
LOAD_ADAPTERS = """
import time, rolecall._internal.runner.app
from rolecall._internal.runtime import adapters
adapters.packages()
began = time.process_time()
adapters.adapters()
print((time.process_time() - began) / began)
"""
asked: list[object] = []


def provider(request: object) -> str:
    """Gives the delivery apps as many replies as their script does. Its CPU time is not counted."""
    asked.append(request)
    return "ACCEPTED: ship it." if len(asked) > 4 else f"Reply {len(asked)}."


def alone(app: Path, url: str) -> float:
    asked.clear()
    settings = {"OPENAI_BASE_URL": f"{url}/v1", "GOOGLE_GEMINI_BASE_URL": url, "GOOGLE_API_KEY": "none"}
    return command(sys.executable, app, cpu=True, **settings)


with Server(Script(provider, RoleNames({})), 0, print) as server, tempfile.TemporaryDirectory() as folder:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, saved = f"http://127.0.0.1:{server.server_port}", Path(folder, "run.json")
    for app in reversed(APPS):
        ours = partial(command, ROLECALL, "run", app, "--out", saved, cpu=True)
        compare(f"run {app.name}, CPU", ours, partial(alone, app, url), "at most 1.15x", rounds=5)
    server.shutdown()
    check = partial(command, ROLECALL, "check", saved, "--contract", DELIVERY / "contract.yaml")
    floor = partial(command, sys.executable, "-c", "from pydantic import BaseModel\nclass A(BaseModel): x: int")
    compare("check one Run", check, floor, "at most 2x", rounds=21)

share = float(subprocess.check_output([sys.executable, "-c", LOAD_ADAPTERS]))
print(f"declaring all adapters: {share:.1%} of the time to import Rolecall's runner")
