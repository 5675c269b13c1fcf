"""Gives a freshly built network weights under which a wrong layout changes the output."""

import torch
from torch import nn


@torch.no_grad()
def perturb(network: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
    """Randomise what initialisers leave uniform.

    A layer scale of 1e-6 hides its whole branch, and norm weights of 1 are the same in any order.
    """
    for layer in network.modules():
        for name, parameter in layer.named_parameters(recurse=False):
            if parameter.numel() == 1 or parameter.min() != parameter.max():
                continue
            if name.endswith("bias"):
                # A bias much larger than the weights would drown the signal.
                parameter.normal_(0, layer.weight.std().item() if isinstance(layer, nn.Linear) else 0.1)
            else:
                parameter.uniform_(0.5, 1.5)
    _calibrate_batch_norms(network, inputs)


def _calibrate_batch_norms(network: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
    """Take running statistics from the input; with the initial ones a deep network forgets its input."""
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d)]
    if not norms:
        return
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    network(*inputs)
    for norm in norms:
        norm.eval()
        norm.running_var.mul_(torch.empty_like(norm.running_var).uniform_(1.0, 1.3)).add_(1e-4)
