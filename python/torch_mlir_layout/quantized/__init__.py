"""Lets the passes see a quantized model as one of floats. docs/quantized.md explains it.

`fake_quantize` makes each quantize and the dequantize after it one pointwise op, and each weight the floats
that it stands for. `lowering/integers` and `exporter/quantizing.py` then find the integers again.
"""

FAKE_QUANTIZE = "aten.fake_quantize_per_tensor_affine"
ROUNDING = "torch_layout.fake_quantized"
"""A function in that form has this attribute. It is "divides" as ONNX does by a scale, or "multiplies"."""
SCALES_BY_CHANNEL = "torch_layout.scales_by_channel"
"""It has this one too if some weight had a scale for each channel."""
