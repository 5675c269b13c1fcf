"""Runs an ONNX file with ONNX Runtime, for its values or for its speed."""

import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import onnx

from ...failures import first_line
from ..model import Oracle, Trial
from .graphs import nodes_in
from .saturation import without_mixed_signs
from .source import folder_of, load, name_of
from .tensors import load_small_tensors


def onnx_runtime(source: str | onnx.ModelProto) -> Oracle:
    exact = cache(partial(_start, source))
    return Oracle(
        "ONNX Runtime",
        lambda *arrays: Trial(arrays, exact()(arrays)),
        lambda arrays, threads: partial(_start(source, threads), arrays),
    )


def _start(
    source: str | onnx.ModelProto, threads: int | None = None
) -> Callable[[Sequence[np.ndarray]], Any]:
    """With a number of threads it runs as fast as it can, and otherwise op by op."""
    # Otherwise its import starts a thread that reports to its makers, and that a later fork would cut off.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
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
        model, folder = load(source), folder_of(source)
        load_small_tensors(model, folder)
        model = model if threads else without_mixed_signs(model)
        for node in nodes_in(model.graph):
            while node.op_type == "DFT" and not node.input[-1]:  # It would crash on the empty name.
                node.input.pop()
            for attribute in node.attribute if node.op_type == "MatMulNBits" and not threads else ():
                if attribute.name == "accuracy_level":  # It would round the other operand to bytes.
                    attribute.i = 0
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(folder.resolve())
        )
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
    except Exception as error:
        raise _cannot_run(name_of(source), error) from error

    names = [value.name for value in session.get_inputs()]

    def call(arrays: Sequence[np.ndarray]) -> Any:
        try:
            return session.run(None, dict(zip(names, arrays, strict=True)))
        except Exception as error:
            raise _cannot_run(name_of(source), error) from error

    return call


def _cannot_run(path: str, error: Exception) -> ValueError:
    return ValueError(f"ONNX Runtime cannot run {path}: {first_line(error)}")
