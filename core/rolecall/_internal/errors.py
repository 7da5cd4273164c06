"""The base of the exceptions that Rolecall raises, and the wording of any other."""


# Not a RuntimeError: CrewAI's `Flow.kickoff` catches those and runs the flow again.
class RolecallError(Exception):
    """Rolecall could not do what it was asked. The message names the place and the cause."""


class StoreDown(RolecallError):
    """The store cannot be reached, read or written."""


class ScriptRanDry(RolecallError):
    """The script lacks something that the app asked for."""


class UserLeft(EOFError):
    """Raised by `input()` for a scripted user who leaves, as Ctrl-D does. An app that ends with it has ended well."""


def is_clean_exit(error: BaseException | None) -> bool:
    return isinstance(error, UserLeft) or (isinstance(error, SystemExit) and error.code in (0, None))


def describe(error: BaseException) -> str:
    """Any exception on one line. AutoGen puts a whole traceback into its errors' text."""
    if isinstance(error, RolecallError):
        return str(error)
    text = " ".join(str(error).partition("Traceback")[0].split())[:600]
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
