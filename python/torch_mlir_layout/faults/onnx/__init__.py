"""The faults of ONNX ops. `table.py` and `definitions.py` have the rows, and the other files the repairs."""
