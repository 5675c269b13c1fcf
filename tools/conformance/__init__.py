"""Sweeps of the cases that ONNX and PyTorch publish for their own operators."""
