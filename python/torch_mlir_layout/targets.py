"""What a back end can run and what it costs there, as a user describes it."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from typing import Any, Literal

from frozendict import frozendict

from ._extension import native
from .mlir.modules import new_context

Preset = Literal["linalg", "tosa", "stablehlo"]
Order = tuple[int, ...]

LOWERINGS: dict[Preset, str] = {"linalg": "linalg-on-tensors", "tosa": "tosa", "stablehlo": "stablehlo"}
_FORMAT_VERSION = 1
_DTYPES = (
    *("i1", "ui8", "si8", "si16", "si32", "si64", "f8E4M3FN", "f8E5M2", "bf16", "f16", "f32", "f64"),
    *("complex<f32>", "complex<f64>"),
)
_SIDES = ("operands", "results")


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
    ops: Mapping[str, Mapping[str, Sequence[Sequence[int]]]] | None = None
    """By op name, the orders that it needs of its tensor `operands` and `results`. [] is as written."""
    reduce_dims: Sequence[int] | None = None
    """The dims along which it can reduce, as for `cat_dims` and `slice_dims`. -1 is the innermost."""
    cat_dims: Sequence[int] | None = None
    slice_dims: Sequence[int] | None = None
    transpose_dtypes: Sequence[str] | None = None
    """The dtypes that it can transpose, as MLIR spells them: "f32", "si8"."""
    costs: Mapping[str, float] | None = None
    """The cost of a byte, by kind of copy."""
    innermost_cost: float | None = None
    """The factor on the cost of a transpose that moves the innermost dim."""
    matmul_gain: float | None = None
    """What a multiplication costs less in a matmul than in a convolution, in bytes copied. 0 keeps them."""
    matmul_tile: Sequence[int] | None = None
    """The rows and columns of the tile in which it computes a matmul. With (1, 1), none is split."""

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
        values = {name: value for name in _READERS if (value := getattr(self, name)) is not None}
        if "ops" in values:
            values["op_orders"] = {
                name: tuple([order or None for order in sides.get(side, ())] for side in _SIDES)
                for name, sides in values.pop("ops").items()
            }
        for name, value in values.items():
            setattr(options, name, dict(value) if isinstance(value, Mapping) else value)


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


def _dims(what: str, value: Any) -> tuple[int, ...]:
    dims = _list(what, value, int)
    if not dims or not all(-8 <= dim < 8 for dim in dims):
        raise ValueError(f"{what} must hold one or more dims from -8 to 7, not {list(dims)}")
    return dims


def _tile(what: str, value: Any) -> tuple[int, ...]:
    sizes = _list(what, value, int)
    if len(sizes) != 2 or not all(1 <= size <= 1024 for size in sizes):
        raise ValueError(f"{what} must hold its rows and its columns, each from 1 to 1024, not {list(sizes)}")
    return sizes


def _dtypes(what: str, value: Any) -> tuple[str, ...]:
    return tuple(_choice(f"dtype in {what}:", name, _DTYPES) for name in _list(what, value, str))


def _ops(what: str, value: Any) -> Mapping[str, Any]:
    """Any name may be that of a `torch.operator`, so only those in PyTorch's namespaces can be checked."""
    ops = _table(what, value, partial(_table, read=_orders, keys=_SIDES))
    for name in ops:
        spelled = "torch." + name.removeprefix("torch.")
        if spelled.startswith(("torch.aten.", "torch.prims.")) and not new_context().is_registered_operation(
            spelled
        ):
            raise ValueError(f"unknown op {name!r} in {what}")
    return ops


def _cost(what: str, value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value <= 1000:
        raise ValueError(f"{what} must be a number above 0 and at most 1000, not {value!r}")
    return float(value)


def _table(
    what: str, value: Any, read: Callable[[str, Any], Any], keys: Sequence[str] = ()
) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise ValueError(f"{what} must be a table with names as keys, not {value!r}")
    for key in value if keys else ():
        _choice(f"key in {what}:", key, keys)
    return frozendict({key: read(f"{what}.{key}", item) for key, item in value.items()})


def _orders(what: str, value: Any) -> tuple[Order, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(item, list | tuple) for item in value):
        raise ValueError(f"{what} must be a list of orders, one for each tensor, not {value!r}")
    return tuple(read_order(f"{what}[{index}]", order) for index, order in enumerate(value))


# Each checks a field, and returns it in a form that cannot change.
_READERS: dict[str, Callable[[str, Any], Any]] = {
    "max_rank": _rank,
    "ops": _ops,
    **dict.fromkeys(("reduce_dims", "cat_dims", "slice_dims"), _dims),
    "transpose_dtypes": _dtypes,
    "costs": partial(_table, read=_cost),
    "innermost_cost": _cost,
    "matmul_tile": _tile,
    "matmul_gain": lambda what, value: (
        0.0 if type(value) in (int, float) and value == 0 else _cost(what, value)
    ),
}
