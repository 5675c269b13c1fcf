"""Static int8 quantization with PT2E."""

import torch
from torch import nn


def quantize_int8(network: nn.Module, inputs: tuple[torch.Tensor, ...]) -> nn.Module:
    """Quantize the operands of every convolution and linear layer, one scale a tensor."""
    from torchao.quantization.pt2e import MinMaxObserver
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
    from torchao.quantization.pt2e.quantizer import QuantizationAnnotation, QuantizationSpec, Quantizer

    def int8(scheme: torch.qscheme) -> QuantizationSpec:
        return QuantizationSpec(torch.int8, MinMaxObserver, quant_min=-128, quant_max=127, qscheme=scheme)

    class OperandQuantizer(Quantizer):
        def annotate(self, model: torch.fx.GraphModule) -> torch.fx.GraphModule:
            for node in model.graph.nodes:
                if node.target in (torch.ops.aten.conv2d.default, torch.ops.aten.linear.default):
                    activation, weight = node.args[:2]
                    node.meta["quantization_annotation"] = QuantizationAnnotation(
                        {activation: int8(torch.per_tensor_affine), weight: int8(torch.per_tensor_symmetric)},
                        _annotated=True,
                    )
            return model

        def validate(self, model: torch.fx.GraphModule) -> None:
            """Any graph will do: ops without an annotation stay in floating point."""

    observed = prepare_pt2e(torch.export.export(network, inputs).module(), OperandQuantizer())
    with torch.no_grad():
        observed(*inputs)
    return convert_pt2e(observed)
