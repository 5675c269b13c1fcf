"""What a back end can run and what it costs there, as a user describes it."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import tomli_w
from frozendict import frozendict
from msgspec import Meta, ValidationError, convert, to_builtins

from ._extension import native
from .hosts import TORCH_MLIR

Base = Literal["linalg", "tosa", "stablehlo"]
Preset = Literal[Base, "ethos-u55", "ethos-u85"]
Absorb = Literal["none", "auto", "all"]
Order = tuple[int, ...]

LOWERINGS: dict[Base, str] = {"linalg": "linalg-on-tensors", "tosa": "tosa", "stablehlo": "stablehlo"}
PRESETS = get_args(Preset)
NESTS = (
    *("matmul-nest", "convolution-nest", "window-nest", "reduction-nest", "attention-nest", "copy-nest"),
    *("winograd", "narrow-weights", "integer-dots"),
)
"""What `disable` can turn off in the CPU back end. The passes do not know these names."""
_FORMAT_VERSION = 2
_MAX_FILE_BYTES = 16 << 20
_DTYPES = (
    *("i1", "ui8", "si8", "si16", "si32", "si64", "f8E4M3FN", "f8E5M2", "bf16", "f16", "f32", "f64"),
    *("complex<f32>", "complex<f64>"),
)
_NOT_FOR_THE_PASSES = (
    *("absorb", "fast_math", "iree_flags", "legal_ops", "delegate_moves_permutes", "tiles"),
    *("has_floats", "unsupported_ops", "vela"),
)
_OF_TORCH_MLIR = ("aten.", "prims.", "onnx.", "quantized_decomposed.")
_VELA_SETTINGS = ("accelerator_config", "config", "system_config", "memory_mode")
_MOST_COST = 1000
# By an op's name, a setting of the passes and the value that keep the planner from writing such an op.
_AVOIDED_BY: tuple[tuple[str, str, Any], ...] = (
    ("gather|index", "costs", {"gather": _MOST_COST}),
    ("cat|concat", "costs", {"cat": _MOST_COST}),
    ("cat|concat", "rewrites_off", ["transposes-as-cats"]),
    ("pad|constant_pad_nd", "costs", {"pad": _MOST_COST}),
    ("tile|broadcast_to", "costs", {"broadcast": _MOST_COST}),
    ("transpose_conv2d|conv_transpose2d", "max_transposed_stride", 1),
    ("resize|upsample_nearest2d", "max_resize", 0),
)
_SIDES = ("operands", "results")
_KEYWORD_DEFAULTS = {"fold_permutes": True, "absorb": "auto", "fast_math": False}

# What a value may be, and how an error says so.
_TABLE = dict[str, Any], "be a table with names as keys"
_COST = Annotated[float, Meta(gt=0, le=_MOST_COST)], "be a number above 0 and at most 1000"
_DIMS = (
    Annotated[tuple[Annotated[int, Meta(ge=-8, le=7)], ...], Meta(min_length=1)],
    "be a list of whole numbers from -8 to 7, and not empty",
)
_TILE_SIDE = Annotated[int, Meta(ge=1, le=32)]
_TILE = tuple[_TILE_SIDE, _TILE_SIDE], "hold its rows and its vectors, each from 1 to 32"
_FIELDS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(
        ("max_rank", "max_transpose_rank"),
        (Annotated[int, Meta(ge=1, le=32)], "be a whole number from 1 to 32"),
    ),
    **dict.fromkeys(("ops", "costs", "tiles", "vela"), _TABLE),
    **dict.fromkeys(("reduce_dims", "cat_dims", "slice_dims"), _DIMS),
    "transpose_dtypes": (tuple[Literal[_DTYPES], ...], f"be a list of names among {', '.join(_DTYPES)}"),  # type: ignore
    **dict.fromkeys(
        ("max_kernel", "max_stride", "max_transposed_stride", "max_resize"),
        (Annotated[int, Meta(ge=0, le=1 << 30)], "be a whole number from 0 to 2**30"),
    ),
    **dict.fromkeys(("legal_ops", "unsupported_ops"), (tuple[str, ...], "be a list of op names")),
    "disable": (tuple[str, ...], "be a list of names of rewrites"),
    "innermost_cost": (Annotated[float, Meta(ge=1, le=1000)], "be a number from 1 to 1000"),
    "matmul_gain": (Annotated[float, Meta(ge=0, le=1000)], "be a number from 0 to 1000"),
    "lanes": (Annotated[int, Meta(ge=1, le=1024)], "be a whole number from 1 to 1024"),
    "absorb": (Absorb, "be none, auto or all"),
    **dict.fromkeys(
        ("fold_permutes", "fast_math", "delegate_moves_permutes", "has_floats"), (bool, "be true or false")
    ),
    "iree_flags": (
        tuple[Annotated[str, Meta(pattern=r"^--iree-[\w-]+(=.*)?\Z")], ...],
        "be a list of flags that start with --iree-",
    ),
}


@dataclass(frozen=True)
class Target:
    """A stock lowering, a chip's limits and a profile of costs. A field left out keeps the preset's value.

    Raises:
        ValueError: A field has a value that it cannot take, or names an unknown op.
    """

    base: Base = "linalg"
    """A preset, which gives every other field its default. That of a chip is replaced by its own base."""
    _: KW_ONLY
    delegate_moves_permutes: bool | None = None
    """For `export`: what compiles the program moves permutes by its own rules, so the plan leaves them."""
    legal_ops: Sequence[str] | None = None
    """Ops that the back end takes whole, so that they are neither decomposed nor repaired."""

    # The chip's limits.
    max_rank: int | None = None
    """The highest rank of an activation."""
    ops: Mapping[str, Mapping[str, Any]] | None = None
    """By op name, the orders that it needs of its tensor `operands` and `results`, where [] is as written.

    An op of the user's may instead have a `rule`: "pointwise", or "along" the dim in its argument `axis`.
    """
    unsupported_ops: Sequence[str] | None = None
    """Ops that the chip lacks, of torch IR or of the lowered module."""
    reduce_dims: Sequence[int] | None = None
    """The dims along which it can reduce, as for `cat_dims` and `slice_dims`. -1 is the innermost."""
    cat_dims: Sequence[int] | None = None
    slice_dims: Sequence[int] | None = None
    transpose_dtypes: Sequence[str] | None = None
    """The dtypes that it can transpose, as MLIR writes them: "f32", "si8"."""
    max_transpose_rank: int | None = None
    """The most dims, of a size above 1, that it transposes in one op."""
    max_kernel: int | None = None
    """The longest side of a kernel that takes in a move between space and depth. With 0, none does."""
    max_stride: int | None = None
    max_transposed_stride: int | None = None
    max_resize: int | None = None
    """The largest factor of a nearest resize that it runs as one op. With 0 it has none."""
    has_floats: bool | None = None
    """With False, an op of a quantized model that has to stay in float is an error."""

    # The profile of costs.
    costs: Mapping[str, float] | None = None
    """The cost of a byte, by kind of copy."""
    innermost_cost: float | None = None
    """The factor on the cost of a transpose that moves the innermost dim."""
    matmul_gain: float | None = None
    """What a multiplication costs less in a matmul than in a convolution, in bytes copied.

    With 0, convolutions and pools also keep their channels first.
    """
    lanes: int | None = None
    """The channels that it moves at a time."""

    # How to compile for it.
    fold_permutes: bool | None = None
    """This and the next three are the options of those names; `Target.merged` says how the two combine."""
    absorb: Absorb | None = None
    fast_math: bool | None = None
    disable: Sequence[str] | None = None
    iree_flags: Sequence[str] | None = None
    """The flags of `iree-compile` for a .vmfb file, in place of the default ones."""
    tiles: Mapping[str, Sequence[int]] | None = None
    """By a layer's key, the rows and the vectors of its register tile in the CPU back end."""
    vela: Mapping[str, str] | None = None
    """For an Ethos-U, the settings with which `tune` runs Vela."""

    def __post_init__(self) -> None:
        if (base := choose("base", _lowercase(self.base), PRESETS)) not in LOWERINGS:
            preset = as_target(base)
            for name, value in preset._given().items():
                own = getattr(self, name)
                # A table keeps the preset's entries that it does not give itself.
                is_table = isinstance(own, Mapping) and isinstance(value, Mapping)
                object.__setattr__(
                    self, name, {**value, **own} if is_table else value if own is None else own
                )
            base = preset.base
        object.__setattr__(self, "base", base)
        for name, value in self._given().items():
            value = _read_field(name, value)
            if isinstance(value, dict):
                value = frozendict({key: _entry(name, key, item) for key, item in value.items()})
            object.__setattr__(self, name, value)
        self.apply_to(native.Options(self.base, "auto", (), False))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Target:
        """Read the same fields from a TOML file. Every error is a ValueError that names the file."""
        try:
            with open(path, "rb") as file:
                content = file.read(_MAX_FILE_BYTES + 1)
            if len(content) > _MAX_FILE_BYTES:
                raise ValueError(f"a target file may have at most {_MAX_FILE_BYTES >> 20} MiB")
            table = tomllib.loads(content.decode("utf-8-sig"))
            if not table:
                raise ValueError('the target file is empty; give it at least a line such as base = "linalg"')
            version = table.pop("version", 1)
            if type(version) is not int or not 1 <= version <= _FORMAT_VERSION:
                raise ValueError(f"unknown version {version!r}; this release reads versions 1 and 2")
            if version == 1:
                table = _from_version_1(table)
            for key in table:
                choose("key", key, ["version", *(field.name for field in fields(cls))])
            return cls(**table)
        except OSError as error:
            raise ValueError(f"cannot read {path}: {error.strerror}") from error
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path}: {error}") from error

    def merged(self, **keywords: Any) -> Target:
        """A keyword at its default leaves the field of its name, a list joins it, and any other wins."""
        changes: dict[str, Any] = {}
        for name, value in keywords.items():
            value = bool(value) if isinstance(_KEYWORD_DEFAULTS.get(name), bool) else value
            if value is not None and _lowercase(value) != _KEYWORD_DEFAULTS.get(name):
                value = _read_field(name, value)
                changes[name] = (*(getattr(self, name) or ()), *value) if isinstance(value, tuple) else value
        return replace(self, **changes) if changes else self

    @property
    def disabled_rewrites(self) -> list[str]:
        """Those in `disable` that are for the passes."""
        return [name for name in self.disable or () if name not in NESTS]

    def own_op(self, name: str) -> Mapping[str, Any] | None:
        """What `ops` says of an op that is not torch-mlir's, and so is a kernel of the chip's."""
        ops = {} if name.startswith(_OF_TORCH_MLIR) else self.ops or {}
        return ops.get(f"torch.{name}", ops.get(name))

    @property
    def pointwise_ops(self) -> list[str]:
        return [name for name, entry in (self.ops or {}).items() if entry.get("rule") == "pointwise"]

    def apply_to(self, options: native.Options) -> None:
        given = self._given()
        for name, (pattern, field, value) in product(self.unsupported_ops or (), _AVOIDED_BY):
            if re.search(rf"\.({pattern})\b", name):
                given[field] = {**given.get(field, {}), **value} if isinstance(value, dict) else value
        for name, value in given.items():
            if name == "ops":
                axes = {
                    op.removeprefix("torch."): entry["axis"] for op, entry in value.items() if "axis" in entry
                }
                options.axis_operands = axes | {f"torch.{op}": axis for op, axis in axes.items()}
                ordered = {op: entry for op, entry in value.items() if "rule" not in entry}
                value = {op: [sides.get(side, ()) for side in _SIDES] for op, sides in ordered.items()}
            elif name == "disable":
                value = self.disabled_rewrites
            if name not in _NOT_FOR_THE_PASSES:
                setattr(options, name, dict(value) if isinstance(value, Mapping) else value)

    def _given(self) -> dict[str, Any]:
        return {name: value for name in _FIELDS if (value := getattr(self, name)) is not None}


def _from_version_1(table: dict[str, Any]) -> dict[str, Any]:
    """Drops what steered IREE's own choice of kernels, which the CPU back end now makes."""
    table = {key: value for key, value in table.items() if key not in ("prices", "matmul_tile")}
    if "iree_flags" in table:
        flags = _read_field("iree_flags", table["iree_flags"])
        table["iree_flags"] = [flag for flag in flags if "data-tiling" not in flag and "im2col" not in flag]
    return table


def to_toml(target: Target) -> str:
    """What `Target.load` reads as the same target."""
    table = {"version": _FORMAT_VERSION, "base": target.base, **target._given()}
    return tomli_w.dumps(to_builtins(table, enc_hook=dict))


def as_target(target: Target | str) -> Target:
    if isinstance(target, Target):
        return target
    name = choose("target", _lowercase(target), PRESETS)
    return (
        Target(name)
        if name in LOWERINGS
        else Target.load(Path(__file__).with_name("presets") / f"{name}.toml")
    )


def named_target(name: str) -> Target:
    """What a command line means by a preset's name or the path of a TOML file."""
    if name.lower() in PRESETS:
        return as_target(name)
    if name.lower().endswith(".toml") or os.path.exists(name):
        return Target.load(name)
    return as_target(choose("target", name, [*PRESETS, "a TOML file"]))


def target_for(output_type: str | None, wish: Target | str | None) -> Target:
    """The target to plan for, given the output type and the user's wish, if any."""
    implied = next((name for name, lowering in LOWERINGS.items() if lowering == output_type), None)
    target = as_target(wish or implied or "linalg")
    if implied and target.base != implied:
        raise ValueError(f"a plan for {target.base} cannot be lowered to {output_type}")
    return target


def read_order(what: str, value: Any) -> Order:
    order: Order = _read(what, value, Order, "be a list of whole numbers")
    if sorted(order) != list(range(len(order))):
        raise ValueError(f"{what} must hold each dim from 0 up once, not {list(order)}")
    return order


def _lowercase(name: Any) -> Any:
    return name.lower() if isinstance(name, str) else name


def _read_field(name: str, value: Any) -> Any:
    return _read(name, _lowercase(value) if name == "absorb" else value, *_FIELDS[name])


def _read(what: str, value: Any, kind: Any, demand: str) -> Any:
    try:
        return convert(value, kind)
    except ValidationError:
        raise ValueError(f"{what} must {demand}, not {value!r}") from None


def choose(what: str, value: Any, choices: Any) -> Any:
    if not isinstance(value, str) or value not in choices:
        *others, last = choices
        raise ValueError(f"unknown {what} {value!r}; expected {', '.join(others)} or {last}")
    return value


def _entry(table: str, key: str, value: Any) -> Any:
    if table == "ops":
        return _op(key, value)
    if table == "vela":
        return _read(f"vela.{choose('key in vela:', key, _VELA_SETTINGS)}", value, str, "be a string")
    return _read(f"{table}.{key}", value, *(_COST if table == "costs" else _TILE))


def _op(name: str, value: Any) -> Mapping[str, Any]:
    # Any name may be that of a `torch.operator`, so only those in PyTorch's namespaces can be checked.
    full_name = "torch." + name.removeprefix("torch.")
    is_pytorchs = full_name.startswith(("torch.aten.", "torch.prims."))
    if is_pytorchs and not TORCH_MLIR.new_context().is_registered_operation(full_name):
        raise ValueError(f"unknown op {name!r} in ops")
    sides, entry = {}, _read(f"ops.{name}", value, *_TABLE)
    if "rule" in entry:
        return _rule(name, entry, is_pytorchs)
    for side, orders in entry.items():
        what = f"ops.{name}.{choose(f'key in ops.{name}:', side, (*_SIDES, 'rule'))}"
        orders = _read(what, orders, list[list[Any]], "be a list of orders, one for each tensor")
        sides[side] = tuple(read_order(f"{what}[{index}]", order) for index, order in enumerate(orders))
    return frozendict(sides)


def _rule(name: str, entry: Mapping[str, Any], is_pytorchs: bool) -> Mapping[str, Any]:
    rule = choose(f"rule in ops.{name}:", entry["rule"], ("pointwise", "along"))
    if is_pytorchs:
        raise ValueError(f"ops.{name} is an op of PyTorch's, so it cannot be given a rule")
    if entry.keys() - {"rule"} != ({"axis"} if rule == "along" else set()):
        raise ValueError(
            f"ops.{name} must have {'an axis and ' * (rule == 'along')}no other key beside its rule"
        )
    if rule == "along":
        demand = "be the position of the argument that gives the dim, from 1 to 64"
        _read(f"ops.{name}.axis", entry["axis"], Annotated[int, Meta(ge=1, le=64)], demand)
    return frozendict(entry)
