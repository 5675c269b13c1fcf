"""Static int8 quantization with PT2E and with ONNX Runtime."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace

import torch
from torch import nn


def quantize_int8(
    network: nn.Module, inputs: tuple[torch.Tensor, ...], per_channel: bool = False
) -> nn.Module:
    """Quantize the operands of every convolution and linear layer. `per_channel` is for the weights."""
    from torchao.quantization.pt2e import MinMaxObserver, PerChannelMinMaxObserver
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
    from torchao.quantization.pt2e.quantizer import QuantizationAnnotation, QuantizationSpec, Quantizer

    int8 = partial(QuantizationSpec, torch.int8, quant_min=-128, quant_max=127)
    activations = int8(MinMaxObserver, qscheme=torch.per_tensor_affine)
    weights = (
        int8(PerChannelMinMaxObserver, qscheme=torch.per_channel_symmetric, ch_axis=0)
        if per_channel
        else int8(MinMaxObserver, qscheme=torch.per_tensor_symmetric)
    )

    class OperandQuantizer(Quantizer):
        def annotate(self, model: torch.fx.GraphModule) -> torch.fx.GraphModule:
            for node in model.graph.nodes:
                if node.target in (torch.ops.aten.conv2d.default, torch.ops.aten.linear.default):
                    activation, weight = node.args[:2]
                    node.meta["quantization_annotation"] = QuantizationAnnotation(
                        {activation: activations, weight: weights},
                        _annotated=True,
                    )
            return model

        def validate(self, model: torch.fx.GraphModule) -> None:
            """Any graph will do: ops without an annotation stay in floating point."""

    observed = prepare_pt2e(torch.export.export(network, inputs).module(), OperandQuantizer())
    with torch.no_grad():
        observed(*inputs)
    return convert_pt2e(observed)


def quantize_onnx(
    network: nn.Module, inputs: tuple[torch.Tensor], per_channel: bool, folder: Path, **options: object
) -> Path:
    """Write the network, with its input named x, as quantize and dequantize ops around float ones."""
    from onnxruntime.quantization import quantize_static

    exported, quantized = folder / "float.onnx", folder / "int8.onnx"
    torch.onnx.export(network, inputs, exported, input_names=["x"], opset_version=19, dynamo=False)
    samples = iter([{"x": inputs[0].numpy()}])
    reader = SimpleNamespace(get_next=partial(next, samples, None))
    quantize_static(exported, quantized, reader, per_channel=per_channel, **options)
    return quantized
