"""Differential fuzzing of the passes against eager PyTorch: `python -m tools.fuzz`.

generate -> emit as torch-dialect text -> optimise -> interpret and compile -> compare -> shrink
"""

import os

# PyTorch's C++ side prints a warning at every odd call, and odd calls are the point here.
os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
