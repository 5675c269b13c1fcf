"""The witnesses of the ops that neither torch-mlir nor PyTorch's own decompositions get through."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
import torchvision
from torch._higher_order_ops.scan import scan

from torch_mlir_layout import compile

from ..programs import LINALG, STABLEHLO, TOSA, Function, OnnxProgram, TorchProgram
from .values import CRASH, IMAGE, WRONG, floats

_FAILS = "failed"
_x, _image, _row = map(torch.from_numpy, (floats(3, 4), IMAGE, floats(9)))
_places, _columns = torch.tensor([2, 0, 2]), torch.tensor([[1, 3], [0, 2], [3, 1]])
_boxes = torch.tensor([[0, 0, 2, 2], [0, 0.2, 2, 2], [1, 1, 3, 3.5]])
_flat_boxes = torch.tensor([[0.0, 0, 0, 0], [1, 1, 1, 3], [0, 0, 2, 2]])
_any_length = {0: torch.export.Dim.DYNAMIC}
_lstm = torch.nn.LSTM(4, 2).requires_grad_(False)


def _fails(function, *arguments, output_type=LINALG, **options) -> tuple[str, str, TorchProgram]:
    return output_type, _FAILS, TorchProgram(function, arguments or (_x,), options)


def _onnx(node: str, x: np.ndarray, **weights) -> tuple[str, str, OnnxProgram]:
    return LINALG, _FAILS, OnnxProgram.of(f"y = {node}", x, **weights)


@dataclass
class _SortsFew:
    model: object
    arguments: tuple[torch.Tensor, ...] = ()

    def check(self, output_type: str) -> None:
        lines = str(compile(self.model, self.arguments, output_type)).splitlines()
        if any("tm_tensor.sort" in line and "20011" in line for line in lines):
            raise ValueError("all are sorted")


_on_tosa = partial(_fails, output_type=TOSA)
_long = floats(1, 20_011)

WITNESSES = {
    "unbatched_pool": _fails(lambda x: F.avg_pool2d(x[0], 2), _image),
    "size_from_values": _on_tosa(torch.nonzero),
    "masked_select": _fails(lambda x: x.masked_select(x > 0)),
    "sort": _on_tosa(lambda x: tuple(x.sort()), torch.from_numpy(floats(2, 130))),
    "scan_as_a_loop": _fails(lambda x: scan(lambda sum, row: (sum + row, sum - row), x[0].clone(), x)),
    "branch_that_chooses": _fails(
        lambda x: torch.cond(x.sum() > 0, lambda x: x.clone(), lambda x: torch.zeros_like(x), (x,))
    ),
    "shift_that_broadcasts": (
        STABLEHLO,
        CRASH,
        TorchProgram(torch.bitwise_right_shift, (torch.tensor(9), _places)),
    ),
    "suppression": (
        LINALG,
        WRONG,
        TorchProgram(
            lambda *given: torchvision.ops.nms(*given, 0.5), (_flat_boxes, torch.tensor([3.0, 2, 1]))
        ),
    ),
    "roi_align": _fails(lambda x, boxes: torchvision.ops.roi_align(x, [boxes], 2, 1, 2), _image, _boxes),
    "deformable_convolution": _fails(
        torchvision.ops.deform_conv2d, _image, _image.flip(2), _x[:, :2, None, None].clone()
    ),
    "index_reduce": _fails(lambda x, at: x.index_reduce(0, at, x * 2, "amax"), _x, _places),
    "reducing_scatter": _fails(lambda x, at: x.scatter(1, at, 2.0, reduce="multiply"), _x, _columns),
    "scatter_by_comparing": _on_tosa(lambda x, at: x.scatter_add(1, at // 2, x), _x, _columns),
    "put": _fails(lambda x, at: x.put(at, x[0, :3], accumulate=True), _x, _places),
    "masked_scatter": _fails(lambda x: x[0].masked_scatter(x > 0, x * 2)),
    "distances": _fails(F.pdist),
    "diagonal_scatter": _fails(lambda x: x.diagonal_scatter(x[0, :3])),
    "empty_strided": _fails(lambda x: torch.block_diag(x, x[0])),
    "unbind_copy": _fails(torch.unbind_copy),
    "stable_sort": _on_tosa(lambda x: tuple(x.sort(stable=True))),
    "stable_sort_of_any_length": _fails(
        lambda x: tuple(x.sort(stable=True)), _row, dynamic_shapes=((_any_length,),)
    ),
    "top_few": (
        LINALG,
        "all are sorted",
        _SortsFew(Function(lambda x: x.topk(4)[0]), (torch.from_numpy(_long),)),
    ),
    "median": _fails(torch.median),
    "mode": _on_tosa(lambda x: x.round().mode()[0]),
    "kth_value_by_sort": _on_tosa(lambda x: tuple(x.kthvalue(2))),
    "running_extreme": _fails(lambda x: tuple(x.cummax(1))),
    "running_product": _on_tosa(lambda x: x.cumprod(1)),
    "search": _fails(torch.searchsorted, _row.sort()[0], _x),
    "first_nonzeros": _fails(lambda x: (x > 0).nonzero_static(size=9)),
    "histogram": _fails(lambda x: x.histc(4, -1, 1)),
    "dynamic_recurrence": _fails(
        lambda x: _lstm(x)[0],
        _image[0].permute(2, 0, 1).clone(),
        dynamic_shapes=((_any_length,),),
    ),
    "signbit": _fails(torch.signbit),
    "copysign": _fails(lambda x: x.copysign(x.flip(0))),
    "angle_of_a_real": _fails(torch.angle),
    "hypot": _fails(lambda x: x.hypot(x + 1)),
    "complementary_error": _fails(torch.special.erfcx),
    "inverse_error": _fails(lambda x: x.tanh().erfinv()),
    "bessel": _fails(torch.i0),
    "log_gamma": _fails(lambda x: (x.abs() + 3).lgamma()),
    "angle_of_a_point": _on_tosa(lambda x: x.atan2(x.flip(0))),
    "elementary": _on_tosa(torch.asinh),
    "antialiased_resize": _fails(lambda x: F.interpolate(x, 3, mode="bilinear", antialias=True), _image),
    "onnx_suppression": _onnx(
        "NonMaxSuppression(x, scores, most)", _boxes[None].numpy(), scores=floats(1, 2, 3), most=np.int64([2])
    ),
    "onnx_top_few": (
        LINALG,
        "all are sorted",
        _SortsFew(OnnxProgram.of("y, at = TopK(x, k)", _long, k=np.int64([4])).model),
    ),
    "onnx_roi_align": _onnx(
        "RoiAlign<sampling_ratio = 2>(x, boxes, images)",
        IMAGE,
        boxes=_boxes.numpy(),
        images=np.int64([0, 0, 0]),
    ),
    "onnx_deformable_convolution": _onnx(
        "DeformConv(x, w, offsets)", IMAGE, w=floats(3, 2, 1, 1), offsets=floats(*IMAGE.shape)
    ),
}
