"""The faults of PyTorch's ops. `table.py` has the rows, and the other files the repairs."""
