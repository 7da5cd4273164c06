"""`rolecall serve`."""

import contextlib
import sys

import click

from rolecall._internal.backends.script import Script
from rolecall._internal.backends.server import Server
from rolecall._internal.cli.common import complain
from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError


@click.command(short_help="Answer model requests from a script, on loopback.")
@click.option("--script", required=True, metavar="FILE", help="The model's replies.")
@click.option("--contract", metavar="FILE", help="Resolve role names as this contract does.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free one.")
def serve(script: str, contract: str | None, port: int) -> None:
    """Serve the mocked provider until interrupted. A role's base URL is ADDRESS/roles/NAME/v1."""
    backend = Script(script, Contract.load(contract or {})._role_names)
    refused = []

    def refuse(message: str) -> None:
        refused.append(True)
        complain(message)

    try:
        server = Server(backend, port, refuse)
    except OSError as error:
        raise RolecallError(f"cannot listen on port {port}: {error.strerror}") from None
    with server, contextlib.suppress(KeyboardInterrupt):
        click.echo(f"Rolecall is serving at http://127.0.0.1:{server.server_port}")
        server.serve_forever(0.1)
    sys.exit(2 if refused else 0)
