"""`rolecall schema`."""

import json

import click
from pydantic import BaseModel

from rolecall.backends._script_model import ScriptSpec
from rolecall.contract._model import ContractSpec
from rolecall.run import Run

_MODELS: dict[str, type[BaseModel]] = {"contract": ContractSpec, "script": ScriptSpec, "run": Run}


@click.command(short_help="Print a JSON Schema, for editors.")
@click.argument("name", type=click.Choice(list(_MODELS)))
def schema(name: str) -> None:
    """Print the JSON Schema of a contract, a script or a Run."""
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(head | _MODELS[name].model_json_schema() | {"title": f"Rolecall {name}"}, indent=1))
