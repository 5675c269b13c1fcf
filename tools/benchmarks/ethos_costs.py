"""Measures the costs of an Ethos-U preset by Vela's estimates, and prints them as its target file has them.

Each op stands between two 1x1 convolutions, since those fix the layout that it meets on the chip.
"""

import argparse
from collections.abc import Callable

import tomli_w
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torch_mlir_layout import vela
from torch_mlir_layout.targets import as_target

from .ethos import CHIPS

_CHANNELS, _SIDE = 32, 32
_ROWS = torch.arange(_SIDE, dtype=torch.int32).flip(0)
_COPIES: dict[str, Callable[[Tensor], Tensor]] = {
    "transpose": lambda x: x.unflatten(1, (2, -1)).transpose(1, 2).flatten(1, 2),
    "gather": lambda x: x.index_select(2, _ROWS),
    "cat": lambda x: torch.cat([x[:, :, _SIDE // 2 :], x[:, :, : _SIDE // 2]], 2),
    "pad": lambda x: F.pad(x, (0, 0, 0, 0, 0, 16)),
    "strided_slice": lambda x: x[:, :, ::2],
    "broadcast": lambda x: x.expand(2, -1, -1, -1),
}
_LEAST_COST, _COST_ON_THE_CPU = 0.001, 1000


class _Between(nn.Module):
    def __init__(self, first: nn.Module, middle: Callable[[Tensor], Tensor], channels: int) -> None:
        super().__init__()
        self.first, self.middle, self.last = first, middle, nn.Conv2d(channels, 16, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.last(self.middle(self.first(x)))


def _cycles(network: nn.Module, shape: torch.Size, preset: str) -> float:
    """Infinite if an op stays on the CPU. The ends have their channels last, so that they copy nothing."""
    inputs = (torch.randn(shape).permute(0, 2, 3, 1).contiguous(),)
    ends = torch.fx.symbolic_trace(lambda x: x.permute(0, 3, 1, 2))
    whole = nn.Sequential(ends, network, torch.fx.symbolic_trace(lambda x: x.permute(0, 2, 3, 1)))
    target = as_target(preset)
    estimate = vela.estimate_program(
        vela.quantize(torch.export.export(whole, inputs), target, [inputs]), target
    )
    return torch.inf if estimate.on_cpu else estimate.cycles


def cycles_per_entry(copy: Callable[[Tensor], Tensor], preset: str) -> float:
    image = torch.empty(1, _CHANNELS, _SIDE, _SIDE)
    result, first = copy(image), nn.Conv2d(_CHANNELS, _CHANNELS, 1)
    network = _Between(first, copy, result.shape[1])
    apart = _cycles(first, image.shape, preset) + _cycles(network.last, result.shape, preset)
    return (_cycles(network, image.shape, preset) - apart) / result.numel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", choices=CHIPS)
    preset = parser.parse_args().preset
    torch.manual_seed(0)
    cycles = {kind: cycles_per_entry(copy, preset) for kind, copy in _COPIES.items()}
    costs = {
        kind: min(max(round(count / cycles["transpose"], 3), _LEAST_COST), _COST_ON_THE_CPU)
        for kind, count in cycles.items()
    }
    print(f"# A transpose takes {cycles['transpose']:.1f} cycles for each entry.")
    print(tomli_w.dumps({"costs": costs}), end="")


if __name__ == "__main__":
    main()
