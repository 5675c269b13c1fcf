"""Takes whole detectors from ONNX to one .vmfb file each, and times a top-k beside eager PyTorch's."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torchvision.models import detection

from e2e.programs import Function
from torch_mlir_layout import build, runner
from torch_mlir_layout.importer.onnx.runtime import onnx_runtime
from torch_mlir_layout.system.limits import limit_memory
from torch_mlir_layout.system.timing import take_turns

from .speedups import speedup, with_spread

_UNTRAINED = {"weights_backbone": None, "num_classes": 5}
DETECTORS: dict[str, Callable[[], torch.nn.Module]] = {
    "ssdlite": partial(detection.ssdlite320_mobilenet_v3_large, detections_per_img=20, **_UNTRAINED),
    "faster_rcnn": partial(
        detection.fasterrcnn_mobilenet_v3_large_320_fpn, box_detections_per_img=20, **_UNTRAINED
    ),
}
_MOST_PIXELS_OFF, _MOST_TIMES_EAGER = 0.01, 3


def _lively(name: str) -> torch.nn.Module:
    """With their first weights, the heads give every box the same score."""
    torch.manual_seed(0)
    model = DETECTORS[name]().eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        elif isinstance(layer, torch.nn.BatchNorm2d):
            layer.train().momentum = None
    with torch.no_grad():
        model(list(torch.rand(4, 3, 320, 320)))
    return model.eval()


def _detect(name: str) -> Iterator[str]:
    model, images = _lively(name), torch.rand(3, 3, 320, 320)
    with tempfile.TemporaryDirectory() as folder:
        source, binary = str(Path(folder, "model.onnx")), Path(folder, "model.vmfb")
        torch.onnx.export(model, ([images[0]],), source, opset_version=17, dynamo=False)
        start = time.perf_counter()
        build(source).save(binary)
        seconds, function, oracle = time.perf_counter() - start, runner.load(binary), onnx_runtime(source)
        for image in images[1:].numpy():
            boxes, wanted = function(image)[0], oracle.run(image).results[0]
            error = np.abs(boxes - wanted).max() if boxes.shape == wanted.shape else np.inf
            print(line := f"{name}: {len(boxes)} boxes within {error:.1e} pixels, built in {seconds:.0f} s")
            if error > _MOST_PIXELS_OFF:
                yield line


def _top_four() -> Iterator[str]:
    x = torch.randn(1, 131_072)
    function = build(Function(lambda x: tuple(x.topk(4))), x, threads=1)
    samples = take_turns({"ours": partial(function, x.numpy()), "eager": partial(x.topk, 4)}, 2)
    slower = speedup(samples["ours"], samples["eager"])
    print(line := f"The top 4 of 131,072 take {with_spread(slower)} times eager's time.")
    if slower[1] > _MOST_TIMES_EAGER:
        yield line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*DETECTORS, "topk"]
    parser.add_argument("--models", nargs="+", choices=names, default=names, metavar="NAME")
    options = parser.parse_args()
    limit_memory(0.7)
    torch.set_num_threads(1)
    misses = [miss for name in options.models for miss in (_top_four() if name == "topk" else _detect(name))]
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
