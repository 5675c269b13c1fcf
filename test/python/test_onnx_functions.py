"""The local functions of an ONNX file are inlined."""

import onnx
import pytest

from torch_mlir_layout import CompileError
from torch_mlir_layout.importer.onnx.simplify import inline_functions


def calling_a_function(opset_of_function):
    return onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 19, "local": 1]>
        main (float[4] x) => (float[4] y) {{ t = local.F(x) y = local.F<slope = 0.25>(t) }}
        <domain: "local", opset_import: ["": {opset_of_function}]>
        F <slope: float = 0.5> (i) => (o) {{ o = LeakyRelu<alpha: float = @slope>(i) }}""")


def test_an_attribute_that_a_call_leaves_out_has_its_default():
    nodes = inline_functions(calling_a_function(19)).graph.node
    assert [onnx.helper.get_node_attr_value(node, "alpha") for node in nodes] == [0.5, 0.25]


def test_a_function_of_another_opset_is_refused():
    with pytest.raises(CompileError, match="Opset mismatch"):
        inline_functions(calling_a_function(18))
