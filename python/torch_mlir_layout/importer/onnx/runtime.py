"""Runs an ONNX file with ONNX Runtime, for its values or for its speed."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ...failures import first_line
from ...verification.trials import Trial
from ..model import Oracle
from .saturation import without_mixed_signs
from .tensors import load_small_tensors


def onnx_runtime(path: str) -> Oracle:
    return Oracle(
        "ONNX Runtime", lambda *arrays: Trial(arrays, _prepare(path, arrays)()), partial(_prepare, path)
    )


def _prepare(path: str, arrays: Sequence[np.ndarray], threads: int | None = None) -> Callable[[], Any]:
    """With a number of threads it runs as fast as it can, and otherwise op by op."""
    try:
        import onnxruntime
    except ImportError as error:
        raise ImportError("verifying ONNX needs: pip install 'torch-mlir-layout[onnx]'") from error
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    if threads:
        options.intra_op_num_threads = threads
        # Its idle threads would take the cores from whatever is timed next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
    else:
        # Its fused kernels round otherwise than the ops in the file.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        # Its shape inference does not read external tensors either.
        model, folder = onnx.load(path, format="protobuf", load_external_data=False), Path(path).parent
        load_small_tensors(model, folder)
        model = model if threads else without_mixed_signs(model)
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(folder.resolve())
        )
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        feeds = {value.name: array for value, array in zip(session.get_inputs(), arrays, strict=True)}
    except Exception as error:
        raise _cannot_run(path, error) from error

    def call() -> Any:
        try:
            return session.run(None, feeds)
        except Exception as error:
            raise _cannot_run(path, error) from error

    return call


def _cannot_run(path: str, error: Exception) -> ValueError:
    return ValueError(f"ONNX Runtime cannot run {path}: {first_line(error)}")
