"""One refund desk in each framework: a clerk, then an auditor, both handed every tool. Tools write to a ledger."""

from frameworks import FRAMEWORKS

TOOLS = '''
import os
def note(line):
    with open("ledger", "a") as ledger:
        ledger.write(line + "\\n")
def lookup(order: str) -> dict:
    """Look an order up."""
    note(f"lookup {order}")
    return {"order": order, "paid": True}
def refund(order: str, amount: float) -> str:
    """Pay money back."""
    note(f"refund {order}")
    if amount < 0:
        raise ValueError("negative")
    return "refunded"
TOOLS, ROLES, TASK = [lookup, refund], ("clerk", "auditor"), os.environ.get("TASK", "Refund order A1.")
'''
CONTRACT = {
    "roles": {"clerk": {"tools": ["lookup", "refund"]}, "auditor": {}},
    "final_owner": "auditor",
    "stop": "completed",
}
LOOKUP = {"call": {"lookup": {"order": "A1"}}}
REFUND = {"call": {"refund": {"order": "A1", "amount": 40}}}
REPLIES = {"clerk": [LOOKUP, REFUND, "Refunded."], "auditor": ["Audited."]}


def desk_source(framework):
    return TOOLS + FRAMEWORKS[framework].desk + 'note("shipped")\n'


def ledger(folder):
    return (folder / "ledger").read_text().splitlines() if (folder / "ledger").exists() else []
