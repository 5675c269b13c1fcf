"""Every workaround for a resize.

`table.py` has the rows of ONNX's Resize, and `onnx.py` its repair. `pytorch.py` has those of `interpolate`.
"""
