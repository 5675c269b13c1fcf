"""Reads the values of flags, and refuses bad ones."""

from collections.abc import Sequence

from .arguments import Flag
from .errors import DriverError

_TRUE = (None, "", "1", "true", "True", "TRUE")
_FALSE = ("0", "false", "False", "FALSE")


class Flags:
    """Hands out flags by name and remembers which were asked for. The others must be passes."""

    def __init__(self, flags: Sequence[Flag]) -> None:
        self._flags = flags
        self._asked: set[str] = set()

    def named(self, *names: str) -> list[Flag]:
        self._asked.update(names)
        return [flag for flag in self._flags if flag.name in names]

    def unasked(self) -> list[Flag]:
        return [flag for flag in self._flags if flag.name not in self._asked]

    def switch(self, name: str, default: bool = False) -> bool:
        values = [parse_boolean(f"--{name}", flag.value) for flag in self.named(name)]
        return values[-1] if values else default

    def texts(self, *names: str) -> list[str]:
        values = []
        for flag in self.named(*names):
            if flag.value is None:
                raise DriverError(f"{flag} needs a value")
            values.append(flag.value)
        return values

    def text(self, *names: str) -> str | None:
        values = self.texts(*names)
        return values[-1] if values else None

    def optional_text(self, name: str, bare: str) -> str | None:
        """The value of a flag that may also stand alone, in which case it means `bare`."""
        flags = self.named(name)
        return (flags[-1].value or bare) if flags else None

    def names(self, name: str) -> frozenset[str]:
        return frozenset(item for value in self.texts(name) for item in value.split(","))

    def number(self, name: str) -> int | None:
        value = self.text(name)
        if value is not None and not (value.isdecimal() and len(value) < 19):
            raise DriverError(f"--{name} takes a whole number of up to 18 digits, not '{value}'")
        return None if value is None else int(value)

    def choice(self, name: str, *choices: str) -> str:
        """The first choice is the default."""
        value = self.text(name)
        return choices[0] if value is None else one_of(name, value, *choices)


def parse_boolean(what: str, value: str | None) -> bool:
    if value not in _TRUE + _FALSE:
        raise DriverError(f"{what} takes true or false, not '{value}'")
    return value in _TRUE


def one_of(name: str, value: str, *choices: str) -> str:
    if value not in choices:
        raise DriverError(f"--{name} takes {' or '.join(choices)}, not '{value}'")
    return value
