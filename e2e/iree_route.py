"""A network's way through iree-turbine, IREE's compiler and its runtime, with no torch-mlir on it."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
import torch
from iree import compiler, runtime
from iree.turbine import aot

FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",
]


@dataclass
class Exported:
    module: Any
    parameters: dict[str, np.ndarray]
    """The weights that the module names but does not hold."""

    def run(self, arguments: Sequence[torch.Tensor]) -> list[np.ndarray]:
        bytecode = BytesIO()
        self.module.write_bytecode(bytecode)
        return run(bytecode.getvalue(), arguments, self.parameters)


def export(
    network: torch.nn.Module, arguments: Sequence[torch.Tensor], *, external: bool, dynamic_shapes: Any = None
) -> Exported:
    parameters = {}
    if external:
        network = deepcopy(network)
        aot.externalize_module_parameters(network)
        weights = dict(network.named_parameters()) | dict(network.named_buffers())
        parameters = {name: weight.detach().contiguous().numpy() for name, weight in weights.items()}
    exported = aot.export(network, args=tuple(arguments), dynamic_shapes=dynamic_shapes)
    return Exported(exported.mlir_module, parameters)


def run(
    source: bytes,
    arguments: Sequence[torch.Tensor],
    parameters: dict[str, np.ndarray],
    function: str = "main",
) -> list[np.ndarray]:
    """Compile MLIR text or bytecode with iree-compile, and call it."""
    binary = compiler.compile_str(source, extra_args=FLAGS)
    config = runtime.Config("local-sync")
    instance = config.vm_instance
    index = runtime.ParameterIndex()
    for name, array in parameters.items():
        index.add_buffer(name, array.tobytes())
    modules = runtime.load_vm_modules(
        runtime.create_io_parameters_module(instance, index.create_provider(scope="model")),
        runtime.create_hal_module(instance, config.device),
        runtime.VmModule.copy_buffer(instance, binary),
        config=config,
    )
    results = modules[-1][function](*(tensor.numpy() for tensor in arguments))
    return [result.to_host().copy() for result in (results if isinstance(results, tuple) else [results])]
