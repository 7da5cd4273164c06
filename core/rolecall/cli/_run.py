"""`rolecall run`."""

import sys
from pathlib import Path

import click

from rolecall._errors import RolecallError
from rolecall._files import check_writable, write_text
from rolecall.backends._script import load_script
from rolecall.cli._common import complain, exit_status, json_option, print_json
from rolecall.contract._contract import Contract
from rolecall.report import _terminal
from rolecall.runner._job import Job
from rolecall.runner._judge import judge
from rolecall.runner._launch import launch

OFFLINE_TIMEOUT = 300


@click.command(short_help="Run an app, unmodified, against a contract.")
@click.argument("words", nargs=-1, metavar="APP.py [-- ARGS]")
@click.option("-m", "module", metavar="MODULE[:FUNCTION]", help="Run a module or a function, in place of a file.")
@click.option("--contract", metavar="FILE", help="Default: contract.yaml beside the app.")
@click.option("--script", metavar="FILE", help="The model's replies. Default: script.yaml beside the app.")
@click.option("--out", metavar="FILE", help="Save the Runs, one a line, even if the app fails.")
@click.option("--whole", is_flag=True, help="Take all of the app's teams as one Run.")
@click.option("--allow-network", is_flag=True, help="Let tools connect past loopback. Model requests stay inside.")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), metavar="S", help=f"Default: {OFFLINE_TIMEOUT}.")
@json_option
def run(
    words: tuple[str, ...],
    module: str | None,
    contract: str | None,
    script: str | None,
    out: str | None,
    whole: bool,
    allow_network: bool,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Run an app as it is, answer its model calls from a script, and hold each Run against a contract."""
    app, arguments, folders = locate(words, module)
    contract, script = contract or beside(folders, "contract"), script or beside(folders, "script")
    loaded = Contract.load(contract) if contract else None
    if out:
        check_writable(out, [app, contract, script])
    job = Job(
        app,
        is_module=bool(module),
        arguments=arguments,
        contract=loaded,
        script=load_script(script) if script else None,
        whole=whole,
        allow_network=allow_network,
        timeout=timeout or OFFLINE_TIMEOUT,
        quiet_stdout=as_json,
    )
    result = launch(job)
    if result.error and result.error.startswith("the script "):
        missing = f"there is no {folders[0] / 'script.yaml'}, and no --script"
        result.error = f"{script or missing}: {result.error}"
    if loaded is None:  # a newcomer still sees what the team did
        result.error = (
            result.error or f"nothing was judged: there is no {folders[0] / 'contract.yaml'}, and no --contract"
        )
        loaded = Contract.load({"name": "no contract"})
    judged = judge(result, loaded, app)
    for each, verdict in judged:
        if as_json:
            print_json(verdict.model_dump_json())
        elif each:
            click.echo(_terminal.report(each, verdict, loaded))
    for note in _terminal.notes(loaded) if result.runs and not as_json else ():
        click.echo(note)
    if out:
        write_text(out, "".join(f"{each.model_dump_json()}\n" for each in result.runs))
    sys.stdout.flush()
    for error in dict.fromkeys(verdict.error for _, verdict in judged if verdict.error):
        complain(error)
    sys.exit(exit_status(verdict.status for _, verdict in judged))


def locate(words: tuple[str, ...], module: str | None) -> tuple[str, tuple[str, ...], list[Path]]:
    """The app, its arguments, and the folders in which its contract and script are looked for."""
    if module:
        path = Path(*module.partition(":")[0].split("."))
        inner = [root / folder for root in (Path(), Path("src")) for folder in (path, path.parent)]
        return module, words, [*(folder for folder in inner if folder.is_dir() and folder != Path("src")), Path()]
    if not words:
        raise click.UsageError("name the app: APP.py, or -m MODULE")
    if not Path(words[0]).is_file():
        cause = "is a folder; name the file that starts the team" if Path(words[0]).is_dir() else "no such file"
        raise RolecallError(f"{words[0]}: {cause}")
    return words[0], words[1:], [Path(words[0]).parent]


def beside(folders: list[Path], name: str) -> str | None:
    files = (folder / f"{name}.{suffix}" for folder in folders for suffix in ("yaml", "yml"))
    return next((str(file) for file in files if file.is_file()), None)
