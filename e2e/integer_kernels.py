"""A convolution that the stock lowering makes an integer kernel of, as an ONNX file's dequantizes give it."""

import numpy as np
from torch_mlir import ir

from torch_mlir_layout.mlir.modules import new_context


def integer_convolution(
    side: int, channels: int, batch: int | str = 1, stride: int = 1
) -> tuple[ir.Module, np.ndarray]:
    """Returns a 3x3 convolution, padded by 1 and with as many outputs as inputs, and an argument for it."""
    random = np.random.default_rng(0)
    weight = random.integers(-127, 128, (channels, channels, 3, 3), np.int8)
    image, filters = f"[{batch},{channels},{side},{side}]", str(list(weight.shape))
    result = f"!torch.vtensor<[{batch},{channels},{-(-side // stride)},{-(-side // stride)}],f32>"

    def dequantized(name: str, shape: str, zero_point: str) -> str:
        quantized = f"!torch.vtensor<{shape},!torch.qint8>"
        return f"""
        %{name}q = torch.aten._make_per_tensor_quantized_tensor %{name}, %scale, {zero_point}
          : !torch.vtensor<{shape},si8>, !torch.float, !torch.int -> {quantized}
        %{name}f = torch.aten.dequantize.self %{name}q : {quantized} -> !torch.vtensor<{shape},f32>"""

    text = f"""func.func @main(%x: !torch.vtensor<{image},si8>) -> {result} {{
        %w = torch.vtensor.literal(dense<{weight.tolist()}> : tensor<{channels}x{channels}x3x3xsi8>)
          : !torch.vtensor<{filters},si8>
        %scale = torch.constant.float 0.03125
        %none = torch.constant.none
        %false = torch.constant.bool false
        %0 = torch.constant.int 0
        %1 = torch.constant.int 1
        %step = torch.constant.int {stride}
        %offset = torch.constant.int -7
        %ones = torch.prim.ListConstruct %1, %1 : (!torch.int, !torch.int) -> !torch.list<int>
        %steps = torch.prim.ListConstruct %step, %step : (!torch.int, !torch.int) -> !torch.list<int>
        %zeros = torch.prim.ListConstruct %0, %0 : (!torch.int, !torch.int) -> !torch.list<int>
        {dequantized("x", image, "%offset")} {dequantized("w", filters, "%0")}
        %y = torch.aten.convolution %xf, %wf, %none, %steps, %ones, %ones, %false, %zeros, %1
          : !torch.vtensor<{image},f32>, !torch.vtensor<{filters},f32>, !torch.none, !torch.list<int>,
            !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> {result}
        return %y : {result}
    }}"""
    shape = (batch if isinstance(batch, int) else 2, channels, side, side)
    return ir.Module.parse(text, new_context()), random.integers(-128, 128, shape, np.int8)
