"""The groups of the speed benchmark: what each measures, against whom, and its targets."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from tokenizers import Tokenizer

from e2e.models.suite import DYNAMIC, HEADLINE, OTHER_NETWORKS

from .contest import FAST_MATH, ONNX_RUNTIME, OPENVINO, PLAIN_LINALG, PLUGIN, STOCK, Contest, Result
from .workloads import Network, QuantizedFile, Workload, from_hub, quantized


@dataclass(frozen=True)
class Group:
    workloads: Sequence[Workload]
    least: float = 0
    most: float = math.inf
    """These two bound each model's figure."""
    mean: float = 0
    mean_on_avx2: float | None = None
    """These two bound the geometric mean from below."""
    side: str = PLUGIN
    rivals: Sequence[str] = (ONNX_RUNTIME, OPENVINO)
    threads: int = 1
    measure: Callable[..., Result] = Contest.speed

    @property
    def cases(self) -> list[str]:
        return [case for workload in self.workloads for case in workload.cases]


_MINILM = "Xenova/all-MiniLM-L6-v2"
_TEXT = (
    "The harbour was quiet when the first boats came back. Their crews had been at sea for three days, and "
    "the catch was smaller than they had hoped. Buyers from the city waited by the market with their vans, "
    "while children on the way to school stopped to watch the gulls. By noon the fish had been sold, the "
    "nets were drying in the sun, and the men had gone home to sleep. An old woman who kept the cafe on the "
    "corner said that the winters used to be colder, and that her father once walked across the bay on the "
    "ice. Nobody believed her, but they all ordered more coffee and asked her to tell the story again."
)


def _tokens() -> tuple[np.ndarray, ...]:
    """Real text, since the quantized model magnifies differences in rounding on arbitrary tokens."""
    tokenizer = Tokenizer.from_pretrained(_MINILM)
    tokenizer.no_padding()
    tokenizer.enable_truncation(128)
    ids = np.array([tokenizer.encode(_TEXT).ids])
    return ids, np.ones_like(ids), np.zeros_like(ids)


_HEADLINE = [Network(model) for model in HEADLINE.values()]
_OTHERS = [Network(model) for model in OTHER_NETWORKS]
_TRANSFORMERS = [Network(HEADLINE[name]) for name in ("deit_tiny", "bert_6x384")]
_CNNS = [network for network in _HEADLINE if network not in _TRANSFORMERS]
_DYNAMIC = [
    Network(DYNAMIC["dynamic_bert"], ((1, 18), (8, 54), (1, 210))),
    Network(DYNAMIC["dynamic_resnet18"], ((1, 3, 224, 224), (1, 3, 200, 312))),
    Network(DYNAMIC["dynamic_hifigan"], ((1, 100, 80),)),
]
_RESNET = HEADLINE["resnet18"]
# Each tolerance is about twice the difference that ONNX Runtime's own optimisations make.
_INT8 = [
    QuantizedFile("int8_minilm", partial(from_hub, _MINILM, "onnx/model_quantized.onnx"), _tokens, 0.14),
    QuantizedFile("int8_resnet18", partial(quantized, _RESNET, 0.03), lambda: _RESNET.arrays, 0.03),
]

AGAINST_PEERS = {
    "headline": Group(_HEADLINE, least=0.85, mean=1.05, mean_on_avx2=1.0),
    "fast_math": Group(_HEADLINE, mean=1.2, mean_on_avx2=1.1, side=FAST_MATH),
    "two_threads": Group(_HEADLINE, least=0.75, mean=0.95, threads=2),
    "networks": Group(_OTHERS, least=0.8, mean=1.0),
    "dynamic": Group(_DYNAMIC, least=0.75, mean=0.9),
    "int8": Group(_INT8, least=0.9, rivals=(ONNX_RUNTIME,)),
}
_LINALG = Group(_TRANSFORMERS + _OTHERS, least=0.95, side=PLAIN_LINALG, rivals=(STOCK,))
GROUPS = {
    **AGAINST_PEERS,
    "linalg_cnns": replace(_LINALG, workloads=_CNNS, mean=3),
    "linalg_others": _LINALG,
    "memory": Group(_HEADLINE + _OTHERS, most=2, rivals=(STOCK,), measure=Contest.memory),
    "build_time": Group([Network(HEADLINE["resnet50"])], most=20, rivals=(), measure=Contest.build_time),
}
