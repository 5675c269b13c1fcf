"""Gives linalg's convolutions and pools their channels last, where the stock lowering writes them first.

Each layer is put between transposes, which then move out across what the stock lowering wrote around it.
There they cancel the permutes that the planner has left for them. Only the functions that the planner has
marked are changed. The module may be of any host.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from ..hosts import host_of
from ..mlir.builder import Builder, replace_op
from ..mlir.modules import defining_op, find_ops, text_of
from ..mlir.stages import run_pipeline
from .transposes import (
    Order,
    as_reshapes,
    identity,
    inverse,
    is_elementwise,
    moves_data,
    order_of_groups,
    permutation_of,
    transpose,
    transposed,
)

if TYPE_CHECKING:
    from torch_mlir import ir


class _Form(NamedTuple):
    name: str
    image: Order
    """The order that it has its image and its result in, against the op that it replaces."""
    filters: Order


_MARKER = "torch_layout.channels_last_layers"
_NWC, _NHWC, _NDHWC, _NHWGC = (0, 2, 1), (0, 2, 3, 1), (0, 2, 3, 4, 1), (0, 3, 4, 1, 2)
_FORMS = {
    "conv_1d_ncw_fcw": _Form("conv_1d_nwc_wcf", _NWC, (2, 1, 0)),
    "conv_2d_nchw_fchw": _Form("conv_2d_nhwc_hwcf", _NHWC, (2, 3, 1, 0)),
    "conv_2d_nchw_fchw_q": _Form("conv_2d_nhwc_hwcf_q", _NHWC, (2, 3, 1, 0)),
    "conv_3d_ncdhw_fcdhw": _Form("conv_3d_ndhwc_dhwcf", _NDHWC, (2, 3, 4, 1, 0)),
    "conv_2d_ngchw_gfchw": _Form("conv_2d_nhwgc_gfhwc", _NHWGC, (0, 1, 3, 4, 2)),
    "conv_2d_ngchw_gfchw_q": _Form("conv_2d_nhwgc_gfhwc_q", _NHWGC, (0, 1, 3, 4, 2)),
    "depthwise_conv_2d_nchw_chw": _Form("depthwise_conv_2d_nhwc_hwc", _NHWC, (1, 2, 0)),
    "pooling_ncw_max": _Form("pooling_nwc_max", _NWC, (0,)),
    "pooling_ncw_sum": _Form("pooling_nwc_sum", _NWC, (0,)),
    "pooling_nchw_max": _Form("pooling_nhwc_max", _NHWC, (0, 1)),
    "pooling_nchw_sum": _Form("pooling_nhwc_sum", _NHWC, (0, 1)),
    # The stock lowering writes these itself, but with its transposes inside the pad and the division.
    "conv_3d_ndhwc_dhwcf_q": _Form("conv_3d_ndhwc_dhwcf_q", identity(5), identity(5)),
    "depthwise_conv_2d_nhwc_hwc_q": _Form("depthwise_conv_2d_nhwc_hwc_q", identity(4), identity(3)),
    "pooling_ndhwc_sum": _Form("pooling_ndhwc_sum", identity(5), identity(3)),
}
_MAX_POOL_3D = _Form("pooling_ndhwc_max", _NDHWC, identity(3))
_TIMES = r"(?: \* (\d+))?"
_WINDOWS_3D = re.compile(
    rf".* -> \(d0, d1, d2{_TIMES} \+ d5{_TIMES}, d3{_TIMES} \+ d6{_TIMES}, d4{_TIMES} \+ d7{_TIMES}\)>"
)


def _functions(module: ir.Operation) -> list[ir.Operation]:
    return [*find_ops(module, "func.func"), *find_ops(module, "util.func")]


def mark_callers(module: ir.Operation) -> set[str]:
    """Keeps the planner's marks from being lost when calls are inlined. Returns the marked names."""
    functions = {text_of(op.attributes["sym_name"]): op for op in _functions(module)}
    marked: set[str] = set()
    while new := {name for name, op in functions.items() if _MARKER in op.attributes} - marked:
        marked |= new
        for function in functions.values():
            calls = (op for op in find_ops(function, "func.call") if "callee" in op.attributes)
            if any(call.attributes["callee"].value in new for call in calls):
                function.attributes[_MARKER] = host_of(module).ir.UnitAttr.get(module.context)
    return marked


def move_channels_last(module: ir.Operation, names: Collection[str] = ()) -> None:
    """Changes the marked functions, and those in `names`, whose marks a lowering has dropped."""
    functions = []
    for function in _functions(module):
        if is_marked := _MARKER in function.attributes:
            del function.attributes[_MARKER]
        if is_marked or text_of(function.attributes["sym_name"]) in names:
            functions.append(function)

    def ops(prefix: str) -> list[ir.Operation]:
        return [op for function in functions for op in find_ops(function, prefix)]

    layers = [(op, *found) for op in ops("linalg.") if (found := _read(op))]
    if not layers:
        return
    for layer in layers:
        _replace(*layer)
    for op in ops("linalg.transpose"):
        if not moves_data(op):
            replace_op(op, as_reshapes(op))
    cleaning = "canonicalize,resolve-shaped-type-result-dims,canonicalize,cse"
    run_pipeline(module, "moving channels last", cleaning)


def _read(op: ir.Operation) -> tuple[_Form, dict[str, ir.Attribute | str]] | None:
    """The form that takes the place of `op`, and its strides and dilations."""
    window: dict[str, ir.Attribute | str]
    if form := _FORMS.get(op.name.removeprefix("linalg.")):
        window = {name: op.attributes[name] for name in ("strides", "dilations") if name in op.attributes}
    elif match := _is_max_over_a_window(op) and _WINDOWS_3D.fullmatch(str(op.attributes["indexing_maps"][0])):
        form, steps = _MAX_POOL_3D, [int(step) for step in match.groups("1")]
        strides, dilations = (f"dense<{steps[first::2]}> : vector<3xi64>" for first in (0, 1))
        window = {"strides": strides, "dilations": dilations}
    else:
        return None
    # The planner leaves these with their channels first. A search for a pool's indices shares its window.
    has_indices = any(
        _reads_a_window(use.owner.operation) for use in op.result.uses if use.operand_number == 0
    )
    is_odd = any(0 in tensor.type.shape for tensor in (op.operands[0], op.result))
    is_odd |= "conv" in form.name and not op.operands[1].type.has_static_shape
    return None if is_odd or has_indices else (form, window)


def _reads_a_window(op: ir.Operation) -> bool:
    """Whether it is a generic that searches for positions, in a window that only its shape gives."""
    return _has_a_window(op) and not _is_max_over_a_window(op)


def _has_a_window(op: ir.Operation) -> bool:
    is_binary = op.name == "linalg.generic" and list(op.attributes["operandSegmentSizes"]) == [2, 1]
    return is_binary and defining_op(op.operands[1], "tensor.empty") is not None


def _is_max_over_a_window(op: ir.Operation) -> bool:
    """The stock lowering writes a max pool of three dims as a generic."""
    return _has_a_window(op) and [inner.name for inner in op.regions[0].blocks[0].operations] == [
        "arith.maximumf",
        "linalg.yield",
    ]


def _replace(layer: ir.Operation, form: _Form, window: dict[str, ir.Attribute | str]) -> None:
    image, filters, *zero_points, initial = layer.operands
    dtype = image.type.element_type
    # The stock lowering ends such a layer with a generic, which divides its sums or narrows them.
    finished_dtype = dtype if form.name.endswith("_sum") or dtype != initial.type.element_type else None
    operands = [transposed(image, form.image, layer), transposed(filters, form.filters, layer), *zero_points]
    initial = transposed(initial, form.image, layer)
    new = Builder.before(layer).create(
        f"linalg.{form.name}",
        [initial.type],
        *operands,
        initial,
        regions=1,
        operandSegmentSizes=f"array<i32: {len(operands)}, 1>",
        **window,
    )
    layer.regions[0].blocks[0].append_to(new.regions[0])
    _sink(_stand_in(layer, new.result, form.image), finished_dtype)


def _stand_in(op: ir.Operation, value: ir.Value, order: Order) -> ir.Value:
    """Replaces `op` by way of `value`, which is its result in that order."""
    if order != identity(len(order)):
        value = transpose(value, inverse(order), op)
    replace_op(op, value)
    return value


def _sink(value: ir.Value, finished_dtype: ir.Type | None) -> None:
    """Moves the transpose of a layer's result past the ops that finish the layer, and into any after them."""
    while user := _only_reader(value):
        rank = user.results[0].type.rank
        undoing = defining_op(value, "linalg.transpose")
        order: Order | None = undoing and inverse(permutation_of(undoing))
        if user.name == "linalg.transpose":
            order = identity(rank)
        elif order and user.name == "tensor.collapse_shape":
            order = order_of_groups(user, order)
        elif finished_dtype and is_elementwise(user) and user.result.type.element_type == finished_dtype:
            finished_dtype = None
        elif user.name != "tensor.cast":
            return
        if not order:
            return
        value = _stand_in(user, transposed(user.result, order, user, must_move=True), order)


def _only_reader(value: ir.Value) -> ir.Operation | None:
    """The one op that reads its entries, if that takes it first, in the same block, and gives one tensor."""
    uses = [use for use in value.uses if use.owner.name != "tensor.dim"]
    if len(uses) != 1 or uses[0].operand_number != 0:
        return None
    user, tensor = uses[0].owner.operation, host_of(value).ir.RankedTensorType
    is_beside = user.parent == value.owner.operation.parent
    return user if is_beside and len(user.results) == 1 and isinstance(user.result.type, tensor) else None
