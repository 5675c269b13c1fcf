"""Expands the ONNX ops that others define, and computes the sizes and axes that are constant.

torch-mlir converts many ops only if such operands are constants. onnxscript's folder will not do: it
leaves a `Split` of a shape and an initializer that is also an input, and takes 0.75 s to import.
"""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...failures import CompileError, first_line
from ...faults.onnx.definitions import definition_of
from .contrib import result_types
from .graphs import graphs_of, rename, within
from .opsets import opset_of

_MOST_ELEMENTS = 1024
_KEEP_THEIR_RANK = ("Pad", "Resize", "Slice", "Split", "Tile", "TopK")
# A quantized weight has to stay so, for the lowering to find its integers.
_NEVER_COMPUTED = ("Random", "Bernoulli", "Multinomial", "Dropout", "QuantizeLinear", "DequantizeLinear")


def inline_functions(model: onnx.ModelProto) -> onnx.ModelProto:
    """Inlines the local functions. `onnx.inliner` would drop the defaults of their attributes."""
    if not model.functions:
        return model
    import onnx_ir.passes.common  # It takes half a second to load.

    try:
        return onnx_ir.to_proto(onnx_ir.passes.common.InlinePass()(onnx_ir.from_proto(model)).model)
    except Exception as error:  # Its errors share no narrower base.
        raise CompileError("inlining ONNX functions", first_line(error)) from error


def simplify(model: onnx.ModelProto) -> None:
    """Changes `model`, with the graphs within its loops and branches."""
    _Simplifier(model, model.graph).run()


class _Simplifier:
    def __init__(
        self, model: onnx.ModelProto, graph: onnx.GraphProto, outer: "_Simplifier | None" = None
    ) -> None:
        self._model, self._graph = model, graph
        self._opset = opset_of(model) or 1
        self._types: dict[str, onnx.TypeProto] = dict(outer._types) if outer else {}
        self._types |= {value.name: value.type for value in (*graph.value_info, *graph.output, *graph.input)}
        self._constants: dict[str, onnx.TensorProto] = dict(outer._constants) if outer else {}
        for tensor in graph.initializer:
            self._note_constant(tensor.name, tensor)
        self._numbers: Iterator[int] = outer._numbers if outer else count(1)

    def run(self) -> None:
        graph = self._graph
        pending, kept = deque(graph.node), []
        while pending:
            node = pending.popleft()
            if (body := self._body_of(node)) is not None:
                pending.extendleft(reversed(self._inline(node, body)))
                continue
            if node.op_type == "CastLike" and node.input[1] in self._types:
                # It then no longer depends on that tensor, and may be constant.
                node.attribute.append(
                    helper.make_attribute("to", self._types[node.input.pop()].tensor_type.elem_type)
                )
                node.op_type = "Cast"
            self._infer(node)
            kept += self._computed(node) or [node]
        live, needed = [], {value.name for value in graph.output}
        for node in reversed(kept):
            if needed.intersection(node.output):
                needed.update(name for inner in within(node) for name in inner.input)
                needed.update(
                    value.name for inner in within(node) for g in graphs_of(inner) for value in g.output
                )
                live.append(node)
        made = {name for node in live for name in node.output} - {value.name for value in graph.output}
        infos = [helper.make_value_info(name, kind) for name, kind in self._types.items() if name in made]
        simplified = onnx.GraphProto(node=reversed(live), value_info=infos)
        graph.ClearField("node")
        graph.ClearField("value_info")
        graph.MergeFrom(simplified)
        for value in graph.output:
            if _known_sizes(self._types[value.name]) > _known_sizes(value.type):
                value.type.CopyFrom(self._types[value.name])

    def _note_constant(self, name: str, tensor: onnx.TensorProto) -> None:
        self._types[name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
        if math.prod(tensor.dims) <= _MOST_ELEMENTS:
            self._constants[name] = tensor

    def _body_of(self, node: onnx.NodeProto) -> onnx.GraphProto | None:
        if node.op_type == "If" and node.input[0] in self._constants:
            holds = numpy_helper.to_array(self._constants[node.input[0]]).all()
            return helper.get_node_attr_value(node, "then_branch" if holds else "else_branch")
        types = [self._types.get(name, onnx.TypeProto()) for name in node.input]
        return definition_of(node, types, self._opset)

    def _inline(self, node: onnx.NodeProto, body: onnx.GraphProto) -> list[onnx.NodeProto]:
        """`body` reads the names of the graph around it. Those that it defines are made unique."""
        number = next(self._numbers)
        nodes = [helper.make_node("Constant", [], [tensor.name], value=tensor) for tensor in body.initializer]
        nodes += body.node
        names = {name: f"{name}/{number}" for inner in nodes for name in inner.output if name}
        for inner in nodes:
            rename(inner, names)
        for value, name in zip(body.output, node.output, strict=False):
            if name:
                nodes.append(helper.make_node("Identity", [names.get(value.name, value.name)], [name]))
        for inner in nodes:
            inner.name = node.name
        return nodes

    def _infer(self, node: onnx.NodeProto) -> None:
        if node.op_type == "Loop":
            self._infer_carried(node)
        for graph in graphs_of(node):
            _Simplifier(self._model, graph, self).run()
        self._types |= result_types(node, self._types)
        if node.domain or all(self._shape_of(name) is not None for name in node.output if name):
            return
        # The inference of the whole graph, which follows, reports an invalid node.
        with suppress(
            LookupError,
            onnx.defs.SchemaError,
            onnx.shape_inference.InferenceError,
            onnx.checker.ValidationError,
        ):
            if node.op_type == "STFT":
                self._types[node.output[0]] = self._type_of_spectrum(node)
            if node.op_type in _KEEP_THEIR_RANK or (node.op_type == "Squeeze" and not any(node.input[1:])):
                self._infer_rank(node)
            found = onnx.shape_inference.infer_node_outputs(
                onnx.defs.get_schema(node.op_type, self._opset),
                node,
                {name: self._types[name] for name in node.input if name},
                {name: self._constants[name] for name in node.input if name in self._constants},
                opset_imports=list(self._model.opset_import),
            )
            for name, kind in found.items():
                if _known_sizes(kind) > _known_sizes(self._types.get(name)):
                    self._types[name] = kind

    def _infer_rank(self, node: onnx.NodeProto) -> None:
        """ONNX infers not even a rank where only a run can tell the sizes."""
        if _known_sizes(kind := self._types[node.input[0]]) < 0:
            return
        sizes = [dim.dim_value if dim.HasField("dim_value") else None for dim in kind.tensor_type.shape.dim]
        if node.op_type == "Squeeze":
            sizes = [size for size in sizes if size != 1]
        elif node.op_type == "Split":
            sizes[next((item.i for item in node.attribute if item.name == "axis"), 0)] = None
        else:
            sizes = [None] * len(sizes)
        for name in node.output:
            if _known_sizes(self._types.get(name)) < 0:
                self._types[name] = helper.make_tensor_type_proto(kind.tensor_type.elem_type, sizes)

    def _infer_carried(self, loop: onnx.NodeProto) -> None:
        """ONNX infers no rank for what a loop carries. It must keep that of its first value."""
        (body,) = graphs_of(loop)
        for counter in body.input[:2]:
            counter.type.tensor_type.shape.SetInParent()
        for first, carried, last in zip(loop.input[2:], body.input[2:], loop.output, strict=False):
            if (
                _known_sizes(carried.type)
                < 0
                <= _known_sizes(kind := self._types.get(first, onnx.TypeProto()))
            ):
                rank = len(kind.tensor_type.shape.dim)
                carried.type.CopyFrom(
                    helper.make_tensor_type_proto(kind.tensor_type.elem_type, [None] * rank)
                )
            if _known_sizes(self._types.get(last)) < 0:
                self._types[last] = carried.type

    def _type_of_spectrum(self, stft: onnx.NodeProto) -> onnx.TypeProto:
        """ONNX infers no rank for a signal of a dynamic length, or of two dims as PyTorch exports it."""
        signal, step, window, length = (*stft.input, "", "")[:4]
        kind = self._types[signal].tensor_type
        batch, samples = (*(dim.dim_value or None for dim in kind.shape.dim), None, None)[:2]
        width = (self._shape_of(window) or [numpy_helper.to_array(self._constants[length]).item()])[0]
        hop = numpy_helper.to_array(self._constants[step]).item()
        frames = (samples - width) // hop + 1 if samples and hop > 0 else None
        is_onesided = all(attribute.i for attribute in stft.attribute if attribute.name == "onesided")
        bins = width // 2 + 1 if is_onesided else width
        return helper.make_tensor_type_proto(kind.elem_type, [batch, frames, bins, 2])

    def _shape_of(self, name: str) -> list[int] | None:
        """The shape of a value, or None unless it is static."""
        kind = self._types.get(name)
        dims = kind.tensor_type.shape.dim if kind else []
        return [dim.dim_value for dim in dims] if _known_sizes(kind) == len(dims) else None

    def _computed(self, node: onnx.NodeProto) -> list[onnx.NodeProto]:
        """The constants that take the place of `node`, or nothing if it stays."""
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            self._note_constant(node.output[0], node.attribute[0].t)
            return []
        shapes = [self._shape_of(name) for name in node.output]
        if node.domain or node.op_type.startswith(_NEVER_COMPUTED) or graphs_of(node):
            return []
        if any(shape is None or math.prod(shape) > _MOST_ELEMENTS for shape in shapes):
            return []
        if node.op_type in ("Shape", "Size") and (shape := self._shape_of(node.input[0])) is not None:
            feeds = {node.input[0]: np.broadcast_to(np.float32(0), shape)}
        elif all(name in self._constants for name in node.input if name):
            feeds = {name: numpy_helper.to_array(self._constants[name]) for name in node.input if name}
        else:
            return []
        from onnx.reference import ReferenceEvaluator  # It takes half a second to load.

        try:
            with np.errstate(all="ignore"):
                arrays = list(
                    map(np.asarray, ReferenceEvaluator(node, opsets={"": self._opset}).run(None, feeds))
                )
        except Exception:  # It lacks some ops, and its errors share no narrower base.
            return []
        if [list(array.shape) for array in arrays] != shapes:
            return []
        for name, array in zip(node.output, arrays, strict=True):
            dtype = helper.tensor_dtype_to_np_dtype(self._types[name].tensor_type.elem_type)
            self._note_constant(name, numpy_helper.from_array(array.astype(dtype)))
        return [
            helper.make_node("Constant", [], [name], node.name, value=self._constants[name])
            for name in node.output
        ]


def _known_sizes(kind: onnx.TypeProto | None) -> int:
    """The number of static dims, or less than 0 if not even the rank is known."""
    if kind is None or not kind.tensor_type.HasField("shape"):
        return -2 if kind is None else -1
    return sum(dim.HasField("dim_value") and dim.dim_value >= 0 for dim in kind.tensor_type.shape.dim)
