"""What a back end can run and what it costs there, as a user describes it."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Literal

from ._extension import native

Preset = Literal["linalg", "tosa", "stablehlo"]
Order = tuple[int, ...]

LOWERINGS: dict[Preset, str] = {"linalg": "linalg-on-tensors", "tosa": "tosa", "stablehlo": "stablehlo"}
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Target:
    """A preset, and the ways in which a back end differs from it. A field left out keeps the preset's value.

    Raises:
        ValueError: A field has a value that it cannot take, or names an unknown op.
    """

    base: Preset = "linalg"
    _: KW_ONLY
    max_rank: int | None = None
    """The highest rank of an activation."""

    def __post_init__(self) -> None:
        _choice("base", self.base, LOWERINGS)
        for name, read in _READERS.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, read(name, value))
        self.apply_to(native.Options(self.base, "auto", (), False))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Target:
        """Read the same fields from a TOML file. Every error is a ValueError that names the file."""
        try:
            with open(path, "rb") as file:
                table = tomllib.loads(file.read(1 << 20).decode("utf-8-sig"))
            version = table.pop("version", _FORMAT_VERSION)
            if type(version) is not int or version != _FORMAT_VERSION:
                raise ValueError(f"unknown version {version!r}; this release reads version {_FORMAT_VERSION}")
            for key in table:
                _choice("key", key, ["version", *(field.name for field in fields(cls))])
            return cls(**table)
        except OSError as error:
            raise ValueError(f"cannot read {path}: {error.strerror}") from error
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path}: {error}") from error

    def apply_to(self, options: native.Options) -> None:
        for name in _READERS:
            if (value := getattr(self, name)) is not None:
                setattr(options, name, value)


def as_target(target: Target | str) -> Target:
    return target if isinstance(target, Target) else Target(_choice("target", target, LOWERINGS))


def named_target(name: str) -> Target:
    """What a command line means by a preset's name or the path of a TOML file."""
    if name not in LOWERINGS and (name.lower().endswith(".toml") or os.path.exists(name)):
        return Target.load(name)
    return Target(_choice("target", name, [*LOWERINGS, "a TOML file"]))


def target_for(output_type: str, wish: Target | str | None) -> Target:
    """The target to plan for, given the output type and the user's wish, if any."""
    implied = next((name for name, lowering in LOWERINGS.items() if lowering == output_type), None)
    target = as_target(wish or implied or "linalg")
    if implied and target.base != implied:
        raise ValueError(f"a plan for {target.base} cannot be lowered to {output_type}")
    return target


def read_order(what: str, value: Any) -> Order:
    order = _list(what, value, int)
    if sorted(order) != list(range(len(order))):
        raise ValueError(f"{what} must hold each dim from 0 up once, not {list(order)}")
    return order


def _choice(what: str, value: Any, choices: Any) -> Any:
    if not isinstance(value, str) or value not in choices:
        *others, last = choices
        raise ValueError(f"unknown {what} {value!r}; expected {', '.join(others)} or {last}")
    return value


def _list(what: str, value: Any, kind: type) -> tuple[Any, ...]:
    if not isinstance(value, list | tuple) or any(type(item) is not kind for item in value):
        raise ValueError(
            f"{what} must be a list of {'whole numbers' if kind is int else 'names'}, not {value!r}"
        )
    return tuple(value)


def _rank(what: str, value: Any) -> int:
    if type(value) is not int or not 1 <= value <= 32:
        raise ValueError(f"{what} must be a whole number from 1 to 32, not {value!r}")
    return value


# Each checks a field, and returns it in a form that cannot change.
_READERS: dict[str, Callable[[str, Any], Any]] = {"max_rank": _rank}
