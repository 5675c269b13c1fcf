"""Walks an ONNX graph with the graphs within it."""

from collections.abc import Iterator, Mapping

import onnx


def graphs_of(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """From the innermost out to `graph` itself."""
    for node in graph.node:
        for inner in graphs_of(node):
            yield from graphs_in(inner)
    yield graph


def nodes_in(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    return (node for inner in graphs_in(graph) for node in inner.node)


def values_of(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    return [*graph.input, *graph.value_info, *graph.output]


def within(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    return [node, *(inner for graph in graphs_of(node) for inner in nodes_in(graph))]


def rename(node: onnx.NodeProto, names: Mapping[str, str]) -> None:
    for inner in within(node):
        inner.input[:] = [names.get(name, name) for name in inner.input]
        inner.output[:] = [names.get(name, name) for name in inner.output]
        for value in (value for graph in graphs_of(inner) for value in graph.output):
            value.name = names.get(value.name, value.name)


def replace_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    copy = onnx.GraphProto(node=nodes)
    graph.ClearField("node")
    graph.MergeFrom(copy)


def make_inner_inputs_unique(graph: onnx.GraphProto) -> None:
    """The input of a loop's body may hide a name of the graph around it, where torch-mlir would read that."""
    for number, inner in enumerate(list(graphs_in(graph))[:-1]):
        names = {value.name: f"{value.name}/in{number}" for value in inner.input}
        for node in inner.node:
            rename(node, names)
        for value in values_of(inner):
            value.name = names.get(value.name, value.name)
