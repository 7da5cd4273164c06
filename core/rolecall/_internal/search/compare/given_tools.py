"""The differences in the tools that two apps offer a role."""

import json
import re
from collections.abc import Iterator
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.samples import leaves
from rolecall._internal.search.compare.pairs import Sides
from rolecall._internal.search.compare.wording import lacking, quoted_together
from rolecall._internal.search.describe.description import tool_entry
from rolecall._internal.search.describe.templates import sentences_of
from rolecall._internal.search.observe.trace import SentRequest


def tool_differences(sides: Sides, old: SentRequest, new: SentRequest) -> Iterator[tuple[str, str]]:
    """Each tool that differs, by its folded name, with the part of the message that follows the role's name."""
    names = {fold(name): name for each in (new, old) for name in each.tools}
    before, now = ({fold(name): tool_entry(tool) for name, tool in each.tools.items()} for each in (old, new))
    for key, name in names.items():
        if key not in before or key not in now:
            yield key, f": only {sides.names[0 if key in before else 1]} gives the tool {name}"
        elif what := _first_difference(sides, name, before[key].model_dump(), now[key].model_dump()):
            yield key, f": {what}"


def _first_difference(sides: Sides, name: str, old: dict[str, Any], new: dict[str, Any]) -> str | None:
    shapes = [_without_descriptions([each["parameters"], sorted(each["optional"])]) for each in (old, new)]
    if shapes[0] != shapes[1]:
        return f"the tool {name} takes {sides.in_each(_signature(old), _signature(new))}"
    for parameter, default in old["defaults"].items():
        if (other := new["defaults"].get(parameter, default)) != default:
            values = sides.in_each(json.dumps(default), json.dumps(other))
            return f"by default, {parameter} of the tool {name} is {values}"
    # Some frameworks refuse a tool without a description, so a port gives it its name for one.
    before, now = (sentences_of([(_tool_words(each),)], lambda text: fold(text) == fold(name)) for each in (old, new))
    lost, gained = lacking(before, now), lacking(now, before)
    if lost or gained:
        return f"to describe the tool {name}, {sides.only(quoted_together(lost), quoted_together(gained))}"
    return None


def _tool_words(entry: dict[str, Any]) -> str:
    """Some frameworks move what a docstring says of the parameters into the schema."""
    described = (
        value for path, value in leaves(entry["parameters"]) if path[-1:] == ("description",) and len(path) > 1
    )
    labels = "|".join(map(re.escape, ["Args", "Arguments", "Parameters", *entry["parameters"]]))
    description = re.sub(rf"(?m)^\s*(?::param )?(?:{labels})(?: \(.*?\))?:", "", entry["description"])
    return "\n".join([description, *described])


def _without_descriptions(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_descriptions(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    is_schema = bool({"type", "one_of", "fields", "list_of"} & schema.keys())
    has_own = is_schema and isinstance(schema.get("description"), str)
    rest = {
        key: _without_descriptions(value) for key, value in schema.items() if not (has_own and key == "description")
    }
    return rest["type"] if has_own and rest.keys() == {"type"} else rest


def _signature(entry: dict[str, Any]) -> str:
    def typed(name: str, schema: Any) -> str:
        kind = schema if isinstance(schema, str) else json.dumps(schema, ensure_ascii=False)
        return f"{name}{'?' if name in entry['optional'] else ''}: {kind}"

    return f"({', '.join(typed(name, _without_descriptions(each)) for name, each in entry['parameters'].items())})"
