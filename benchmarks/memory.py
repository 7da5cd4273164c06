"""Whether a process that opens one guarded capture after another keeps growing."""

import gc
import time

import psutil

import rolecall

CONTRACT = rolecall.Contract.load(
    {"roles": {"clerk": {"tools": ["look"]}}, "final_owner": "clerk", "budget": {"tool_calls": 3}}
)


def megabytes_after(captures: int) -> float:
    for _ in range(captures):
        with rolecall.capture(contract=CONTRACT, live=True, guard=True) as recorder:
            recorder.tool_call("look", role="clerk", arguments={"order": "A1"})
            recorder.tool_result("look", "paid " * 200)
            recorder.message("clerk", "Done. " * 200)
            recorder.stop()
    gc.collect()
    return psutil.Process().memory_info().rss / 1e6


early, began = megabytes_after(1_000), time.process_time()
late, each = megabytes_after(10_000), (time.process_time() - began) / 10
print(f"after 10,000 more guarded captures: {late:.1f} MB against {early:.1f} = {late / early:.2f}x (target: flat)")
print(f"a capture: {each:.2f} ms of CPU")
