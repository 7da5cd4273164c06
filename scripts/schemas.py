"""Writes `schemas/` from the models: `python scripts/schemas.py`."""

import json
from pathlib import Path

from rolecall._internal.backends.script_model import ScriptSpec
from rolecall._internal.contract.model import ContractSpec
from rolecall.run import Run

HEAD = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
SCHEMAS = {
    name: HEAD | model.model_json_schema() | {"title": f"Rolecall {name}"}
    for name, model in {"contract": ContractSpec, "script": ScriptSpec, "run": Run}.items()
}

if __name__ == "__main__":
    for name, schema in SCHEMAS.items():
        path = Path(__file__).parent.parent / f"schemas/{name}.schema.json"
        path.write_text(json.dumps(schema, indent=1) + "\n")
