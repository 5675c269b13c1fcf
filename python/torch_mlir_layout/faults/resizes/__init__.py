"""Every workaround for a resize.

`table.py` has the rows in torch IR, `onnx.py` the repair of ONNX's Resize, and `pytorch.py` the rest.
"""
