"""The options of the pipeline, which every way in fills and every stage reads."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, Literal, TypedDict

from frozendict import frozendict

from ._extension import native
from .mlir.names import Names, by_index, index_or_name
from .targets import LOWERINGS, Absorb, Preset, Target, read_order, target_for

Layouts = Mapping[Any, Sequence[int] | Literal["auto"]]
"""By the index or the name of an argument or a result, the order of its dims."""

OUTPUT_TYPES = ("raw", "torch", *LOWERINGS.values())
IREE_INPUT = "iree"
"""The output type of a lowered module that then gets its loop nests."""
PYTORCH = "pytorch"
"""In place of an output type, for a model that goes back to PyTorch."""

# Quantizers and delegates match these, so the conversion of ONNX for PyTorch may not decompose them.
_DELEGATED_OPS = [
    f"aten.{name}"
    for name in [
        "adaptive_avg_pool1d",
        "adaptive_avg_pool2d",
        "batch_norm",
        "celu",
        "elu",
        "flatten.using_ints",
        "group_norm",
        "hardsigmoid",
        "hardswish",
        "hardtanh",
        "instance_norm",
        "layer_norm",
        "leaky_relu",
        "linear",
        "log_softmax.int",
        "matmul",
        "mean",
        "mean.dim",
        "mish",
        "native_layer_norm",
        "pad",
        "pixel_shuffle",
        "pixel_unshuffle",
        "relu6",
        "selu",
        "silu",
        "softmax.int",
        "softplus",
        "unflatten.int",
    ]
]
_OF_THE_SIGNATURE = ("channels_last_io", "input_layouts", "output_layouts", "int32_inputs")
_OF_THE_TARGET = ("fold_permutes", "absorb", "fast_math", "disable", "legal_ops", "max_rank")


class OptimizerKeywords(TypedDict, total=False):
    """What `compile`, `export`, `build`, `optimize` and `add_passes` all take."""

    absorb: Absorb
    """How far matmuls and convolutions take in permutes: "auto" aims at speed, "all" at the fewest bytes."""
    fast_math: bool
    """Allow rewrites that round more, or spread a NaN or an infinity to its neighbours."""
    disable: Sequence[str]
    """The names of rewrites to turn off."""
    pointwise_ops: Sequence[str]
    """Further ops to treat as pointwise, by op name or `torch.operator` name."""
    channels_last_io: bool
    """Change rank-4 arguments and results of public functions to NHWC."""
    input_layouts: Layouts | None
    """With `{i: order}` a function takes `argument.permute(order)`. With "auto" the planner picks."""
    output_layouts: Layouts | None
    int32_inputs: bool
    """Take int64 arguments, such as token ids, as int32."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """Make one with `of`. An option that a target has a field for is kept in `target` alone."""

    output_type: str | None
    """None if it is not known yet."""
    target: Target
    pointwise_ops: Sequence[str] = ()
    channels_last_io: bool = False
    input_layouts: Layouts = field(default_factory=frozendict)
    output_layouts: Layouts = field(default_factory=frozendict)
    int32_inputs: bool = False
    quantized_io: bool = False
    """Whether a function of TOSA takes and returns the integers of a quantized model themselves."""
    backend_legal_ops: Sequence[str] = ()
    """Ops that reach even a stock lowering whole."""
    lowering_options: str = ""
    """For the stock lowering, as MLIR writes the options of a pipeline."""
    raw: bool = False
    """Whether the optimiser runs before the stock decompositions."""
    schedules: bool = False
    """Whether the CPU back end takes the lowered module to IREE's input."""
    vmfb: bool = False
    """Whether IREE then compiles that to a .vmfb file."""
    explains: bool = True
    """Whether the report counts and explains the copies that stay, which takes time."""
    print_plan: bool = False
    verbose: bool = False
    enable_ir_printing: bool = False

    @classmethod
    def of(
        cls, output_type: str | None = "torch", target: Target | Preset | None = None, **keywords: Any
    ) -> Options:
        """Raises ValueError for a value that an option cannot take."""
        keywords = {name: value for name, value in keywords.items() if value is not None}
        if target and keywords.get("fold_permutes") is False:
            raise ValueError("a target needs fold_permutes=True")
        shared = {name: keywords.pop(name) for name in _OF_THE_TARGET if name in keywords}
        merged = target_for(output_type, target).merged(**shared)
        merged = merged.merged(legal_ops=keywords.get("backend_legal_ops"))
        if output_type == IREE_INPUT or keywords.get("vmfb"):
            keywords["schedules"] = True
            output_type = LOWERINGS[merged.base] if output_type == IREE_INPUT else output_type
        for name in ("input_layouts", "output_layouts"):
            keywords[name] = _read_layouts(name, keywords.get(name, {}))
        if not keywords.pop("allow_non_finites", True) and output_type != "tosa":  # TOSA has no such option.
            keywords["lowering_options"] = "allow-non-finites=false"
        options = cls(output_type=output_type, target=merged, **keywords)
        for name in _OF_THE_SIGNATURE:
            if getattr(options, name) and merged.fold_permutes is False:
                raise ValueError(f"{name} needs fold_permutes=True")
        if options.quantized_io and output_type != "tosa":
            raise ValueError("quantized_io needs the output type tosa")
        replace(
            options, input_layouts={}, output_layouts={}
        ).to_native()  # It checks the rest, before anything slow starts.
        return options

    @property
    def lowering(self) -> str | None:
        """What will take the optimised IR, whether or not this run goes that far."""
        return self.output_type if self.output_type in (None, PYTORCH) else LOWERINGS[self.target.base]

    @property
    def lowers(self) -> bool:
        return self.output_type in LOWERINGS.values()

    @property
    def moves_channels_last(self) -> bool:
        """Whether the planner may give convolutions and pools their channels last in linalg."""
        target = self.target
        return (
            target.base == "linalg"
            and (self.lowers or self.schedules)
            and target.fold_permutes is not False
            and target.absorb in (None, "auto")
            and target.matmul_gain != 0
            and target.transpose_dtypes is None
            and target.max_transpose_rank is None
            and "channels-last-layers" not in (target.disable or ())
        )

    @property
    def whole_ops(self) -> Sequence[str]:
        """Ops to neither decompose nor repair. A stock lowering lacks the kernels of the target's chip."""
        if self.lowers:
            return self.backend_legal_ops
        return (*(self.target.legal_ops or ()), *(_DELEGATED_OPS if self.output_type == PYTORCH else ()))

    def to_native(self, names: Names | None = None) -> native.Options:
        """`names` are those of the module that it will run on, if that is known."""
        arguments, results, _ = names or Names()
        target, to_pytorch = self.target, self.output_type == PYTORCH
        options = native.Options(
            target.base,
            target.absorb or "auto",
            [*self.pointwise_ops, *target.pointwise_ops],
            self.channels_last_io,
            self.print_plan,
            target.legal_ops or (),
            to_pytorch,
        )
        options.moves_permutes = to_pytorch and bool(target.delegate_moves_permutes)
        target.apply_to(options)
        options.moves_channels_last = self.moves_channels_last
        options.int32_inputs, options.explains = self.int32_inputs, self.explains
        options.input_layouts, options.output_layouts = (
            {index: None if order == "auto" else order for index, order in layouts.items()}
            for layouts in (
                by_index(self.input_layouts, arguments, "argument"),
                by_index(self.output_layouts, results, "result"),
            )
        )
        return options


def output_type_name(output_type: str | Enum, *others: str) -> str:
    """One of `OUTPUT_TYPES` or `others`, from any name that torch-mlir accepts or from its `OutputType`."""
    name = str(output_type.value if isinstance(output_type, Enum) else output_type).lower().replace("_", "-")
    if name not in (names := (*OUTPUT_TYPES, *others)):
        raise ValueError(f"unknown output_type {output_type!r}; expected one of {', '.join(names)}")
    return name


def parse_layout(text: str) -> tuple[int | str, Sequence[int] | Literal["auto"]]:
    """Read one entry of `Layouts` as the command lines give it."""
    if not (match := re.fullmatch(r"(.+)=(auto|[0-9]{1,9}(?:,[0-9]{1,9})*)", text)):
        raise ValueError(f"expected an index or a name and an order, as in 0=0,2,3,1 or 0=auto, not {text!r}")
    dims = match[2].split(",")
    return index_or_name(match[1]), "auto" if dims == ["auto"] else read_order(
        text, [int(dim) for dim in dims]
    )


def _read_layouts(what: str, layouts: Layouts) -> Layouts:
    if not isinstance(layouts, Mapping) or not all(
        isinstance(index, str) or (type(index) is int and 0 <= index < 1 << 30) for index in layouts
    ):
        raise ValueError(f"{what} must map names, or indices from 0, to an order or 'auto', not {layouts!r}")
    return frozendict(
        {i: "auto" if order == "auto" else read_order(f"{what}[{i}]", order) for i, order in layouts.items()}
    )
