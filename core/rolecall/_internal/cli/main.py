"""The command group. A command's module is imported only when it is run."""

import contextlib
import gc
import io
import os
import signal
import sys
import traceback
from importlib import import_module
from typing import Any

import click

from rolecall._internal.cli.common import complain
from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.runner.platform import on_stop_signals
from rolecall._internal.secrets.printing import hide

_COMMANDS = (
    *("audit", "init", "run", "check", "show", "diff", "explore", "infer", "mutate"),
    *("snapshot", "compare", "port", "serve", "runs"),
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            return None
        gc.disable()  # imports make many objects and no garbage
        try:
            return getattr(import_module(f"rolecall._internal.cli.{name}"), name)  # type: ignore[no-any-return]
        finally:
            gc.freeze()
            gc.enable()

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        with contextlib.suppress(ValueError):  # not the main thread
            on_stop_signals(signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except RolecallError as error:
            complain(str(error))
        except (KeyboardInterrupt, click.Abort):
            complain("interrupted")
        except MemoryError:
            complain("out of memory")
        except BrokenPipeError:  # `| head`: not everything was judged
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except click.ClickException as error:
            error.message = hide(error.message)  # type: ignore[misc]  # it may quote an argument
            raise
        except click.exceptions.Exit:
            raise
        except Exception as error:  # Python's own status would be 1, which means a verdict
            if os.environ.get("ROLECALL_DEBUG"):
                click.echo(hide(traceback.format_exc()), err=True, nl=False)
            complain(f"internal error, please report it (ROLECALL_DEBUG=1 shows where): {describe(error)}")
        sys.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="rolecall")
def main() -> None:
    """Test and gate multi-agent teams.

    Exit status: 0 pass, 1 fail, 2 could not judge, 3 waits for a person.
    """
