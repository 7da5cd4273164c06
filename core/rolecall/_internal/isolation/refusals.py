"""What isolation kept an app from doing."""

from dataclasses import dataclass, field

from rolecall._internal.values import first_few

_MOST_NAMED = 3


@dataclass
class Refusals:
    """Each dict is a set that keeps its order."""

    services: dict[str, None] = field(default_factory=dict)  # as `--allow-service` takes them
    files: dict[str, None] = field(default_factory=dict)
    programs: dict[str, None] = field(default_factory=dict)
    has_mcp_server: bool = False  # what was refused in its process is not known

    def __bool__(self) -> bool:
        return bool(self.services or self.files or self.programs)

    def add(self, other: "Refusals") -> None:
        self.services |= other.services
        self.files |= other.files
        self.programs |= other.programs
        self.has_mcp_server |= other.has_mcp_server

    def notes(self) -> list[str]:
        notes = []
        if self.services:
            flags = " ".join(f"--allow-service {address}" for address in list(self.services)[:_MOST_NAMED])
            notes.append(
                f"isolation refused a connection to {_some(self.services)}; "
                f"if the app may use the real service, with made-up data, give {flags}"
            )
        if self.files:
            notes.append(f"isolation refused a change to {_some(self.files)}")
        if self.programs:
            notes.append(f"isolation did not start {_some(self.programs)}, and made up the output")
        return notes


def _some(names: dict[str, None]) -> str:
    return first_few(list(names), _MOST_NAMED)
