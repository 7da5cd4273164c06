"""Takes a command's defaults from `[tool.rolecall]`. A flag always wins."""

from pathlib import Path

import click

from rolecall._internal.project_settings import ProjectSettings

_SEARCH = ("time_limit", "jobs", "seed")
# `explore` goes on for all of a time limit, and the `ignore` of `compare` has other codes.
_READ_BY = {
    "audit": ("input", "baseline", "ignore", *_SEARCH),
    "init": ("input", *_SEARCH),
    "snapshot": ("input", *_SEARCH),
    "compare": ("input", "contract", *_SEARCH),
    "run": ("input", "contract", "script", "timeout"),
    "explore": ("input", "contract", "script", "timeout", "jobs", "seed"),
    "check": ("contract", "jobs"),
    "mutate": ("contract",),
}


class ConfiguredCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if self.name not in _READ_BY or ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        settings = ProjectSettings(Path.cwd())
        keys = [key for key in _READ_BY[self.name] if key in settings.values]
        defaults = ctx.default_map = {key: settings.values[key] for key in keys}
        if "script" in keys:
            defaults["scripts"] = [defaults["script"]]  # `run` takes several
        app_argument_count = len(args) - args.index("--") - 1 if "--" in args else 0
        rest = super().parse_args(ctx, args)
        params = ctx.params
        if _is_configured(ctx, "scripts") and (params["live"] or params["replay"]):
            params["scripts"] = ()
        for name, key in (("contract", "contract"), ("script", "script"), ("scripts", "script")):
            if _is_configured(ctx, name) and params[name]:
                settings.path(key)
        if _is_configured(ctx, "ignore"):
            from rolecall._internal.search.checks import unknown_code

            if cause := unknown_code(params["ignore"]):
                raise settings.error("ignore", f"ignore: {cause}")
        if (
            "words" in params
            and len(params["words"]) == app_argument_count
            and not (params["module"] or params.get("reference"))
        ):
            params["module"] = settings.values.get("module")
            if app := settings.path("app"):
                params["words"] = (app, *params["words"])
        return rest


def _is_configured(ctx: click.Context, name: str) -> bool:
    return ctx.get_parameter_source(name) == click.core.ParameterSource.DEFAULT_MAP
