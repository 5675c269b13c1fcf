"""Looks into an `ExportedProgram`. It shares no code with the exporter, so that each checks the other."""

from collections import Counter

import torch
from torch.export import ExportedProgram

from torch_mlir_layout import Report, export

from .compiled import with_report

_PERMUTES = {"permute", "transpose", "t", "numpy_T", "mT", "movedim", "moveaxis", "swapaxes", "swapdims"}
_SHUFFLES = {"channel_shuffle", "native_channel_shuffle", "pixel_shuffle", "pixel_unshuffle"}


def export_with_report(*args: object, **options: object) -> tuple[ExportedProgram, Report]:
    return with_report(export, *args, **options)


def _name(node: torch.fx.Node) -> str:
    return node.target.__name__.split(".")[0] if node.op == "call_function" else ""


def ops_of(program: ExportedProgram) -> Counter[str]:
    return Counter(filter(None, map(_name, program.graph.nodes)))


def permutes_of(program: ExportedProgram) -> int:
    """The permutes and shuffles of activations, but for those that move only dims of size 1."""
    activations, count = set(program.graph_signature.user_inputs), 0
    for node in program.graph.nodes:
        if any(source.name in activations for source in node.all_input_nodes):
            activations.add(node.name)
            count += _name(node) in _PERMUTES | _SHUFFLES and _reorders(node)
    return count


def _reorders(node: torch.fx.Node) -> bool:
    shape = [size if isinstance(size, int) else size.node.hint for size in node.args[0].meta["val"].shape]
    places = torch.arange(torch.Size(shape).numel()).view(shape)
    return not torch.equal(node.target(places, *node.args[1:], **node.kwargs).flatten(), places.flatten())
