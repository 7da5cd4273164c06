import click

from rolecall._internal.cli.main import main


def options_without_help(command, name):
    for each in command.params:
        if isinstance(each, click.Option) and not each.help:
            yield f"{name} {each.opts[-1]}"
    for inner in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from options_without_help(command.get_command(None, inner), f"{name} {inner}")


def test_every_option_has_help():
    assert list(options_without_help(main, "rolecall")) == []
