"""One entry of the model suite."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch_mlir import ir

from torch_mlir_layout import compile
from torch_mlir_layout.importer import import_model
from torch_mlir_layout.mlir.modules import clone

from .quantize import quantize_int8
from .weights import perturb


@dataclass(frozen=True)
class Model:
    """A network and its input. Building, importing and running eagerly each happen once a process."""

    name: str
    make: Callable[[], nn.Module]
    input_shapes: tuple[tuple[int, ...], ...]
    vocabulary: int | None = None
    """If set, the inputs are token ids below this number."""
    masked: bool = False
    """Whether an attention mask follows the token ids."""
    int8: bool = False
    dtype: torch.dtype = torch.float32
    dynamic_dims: tuple[int, ...] = ()
    """The dims that are left dynamic in each input."""
    quick: bool = False
    """Whether the default test run includes it."""

    def __repr__(self) -> str:
        return f"Model({self.name})"

    @property
    def tolerance(self) -> float:
        """The largest error allowed, as a share of the largest output."""
        # A last-bit difference before a quantizer can become a whole step of 1/255.
        return 5e-3 if self.int8 or self.dtype != torch.float32 else 1e-3

    def draw_inputs(self, seed: int) -> tuple[torch.Tensor, ...]:
        generator = torch.Generator().manual_seed(seed)
        if self.vocabulary:
            ids = tuple(torch.randint(self.vocabulary, s, generator=generator) for s in self.input_shapes)
            return (*ids, _padding_mask(*ids[0].shape)) if self.masked else ids
        return tuple(_signal(shape, generator).to(self.dtype) for shape in self.input_shapes)

    @cached_property
    def inputs(self) -> tuple[torch.Tensor, ...]:
        return self.draw_inputs(seed=1)

    @cached_property
    def network(self) -> nn.Module:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            network = self.make().eval().to(self.dtype)
            perturb(network, self.inputs)
        return quantize_int8(network, self.inputs) if self.int8 else network

    @cached_property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return tuple(tensor.numpy() for tensor in self.inputs)

    @cached_property
    def expected(self) -> tuple[np.ndarray, ...]:
        with torch.no_grad():
            return (self.network(*self.inputs).numpy(),)

    @cached_property
    def program(self) -> torch.export.ExportedProgram:
        dims = dict.fromkeys(self.dynamic_dims, torch.export.Dim.DYNAMIC)
        sizes = tuple(dims for _ in self.inputs) if dims else None
        return torch.export.export(self.network, self.inputs, dynamic_shapes=sizes)

    @cached_property
    def _raw(self) -> Callable[[str], ir.Module]:
        return cache(lambda output_type: import_model(self.program, output_type=output_type))

    @cached_property
    def _module(self) -> ir.Module:
        return compile(self._raw("linalg-on-tensors"), fold_permutes=False)

    def raw(self, output_type: str) -> ir.Module:
        """Return a copy of what `compile` imports for that output, and takes in place of the model."""
        return clone(self._raw(output_type))

    def imported(self) -> ir.Module:
        """Return a fresh copy of the unoptimised backend torch IR."""
        return clone(self._module)

    def release(self) -> None:
        """Drop what is cached, since the whole suite's weights take gigabytes."""
        for name in ("network", "program", "_raw", "_module"):
            self.__dict__.pop(name, None)


def _padding_mask(batch: int, length: int) -> torch.Tensor:
    """Each row ends in one more token of padding than the row before it."""
    return (torch.arange(length) < length - 1 - torch.arange(batch)[:, None]).long()


def _signal(shape: tuple[int, ...], generator: torch.Generator) -> torch.Tensor:
    noise = torch.randn(shape, generator=generator)
    if shape[:2] != (1, 3):
        return noise
    # An image needs coarse features too: after global pooling, all pure noise looks alike.
    return noise + F.interpolate(torch.randn(1, 3, 3, 3, generator=generator), shape[2:], mode="bilinear")
