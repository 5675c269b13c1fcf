"""The faults of ONNX ops.

`forms.py` says which forms torch-mlir may convert. `table.py` and `definitions.py` have the rows that take
all others, and the other files have the repairs.
"""
