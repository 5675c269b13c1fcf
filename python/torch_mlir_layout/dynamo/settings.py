"""The `options` of `torch.compile`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

from platformdirs import user_cache_path

from ..options import IREE_INPUT, Options
from ..runner import Engine, check_threads
from ..runner.compiling import target_with
from ..targets import LOWERINGS, choose

NAME = 'the "torch_mlir_layout" back end'
_OUTPUT_TYPES = {"iree": IREE_INPUT, "jit": LOWERINGS["linalg"], "tosa": LOWERINGS["tosa"]}
_OF_THE_PIPELINE = ("absorb", "fast_math", "disable", "pointwise_ops")


@dataclass(frozen=True)
class Settings:
    options: Options
    engine: Engine
    iree_flags: Sequence[str]
    threads: int
    freeze_weights: bool
    """Whether to trust that nothing writes to a weight behind PyTorch's back."""
    cache_dir: Path | None
    fallback: bool
    """Whether a graph that does not compile runs in eager PyTorch. Otherwise it is an error."""

    @classmethod
    def read(cls, options: Mapping[str, Any]) -> "Settings":
        names = [*_OF_THE_PIPELINE, *(field.name for field in fields(cls)[1:])]
        if unknown := options.keys() - names:
            raise ValueError(f"{NAME} has no option {min(unknown)!r}; expected {', '.join(names)}")
        has_iree = all(find_spec(name) for name in ("iree", "iree.compiler", "iree.runtime"))
        cache_dir = options.get("cache_dir", user_cache_path("torch-mlir-layout"))
        engine = choose("engine", options.get("engine", "iree" if has_iree else "jit"), get_args(Engine))
        given = {name: options.get(name) for name in _OF_THE_PIPELINE}
        flags, threads = options.get("iree_flags", ()), options.get("threads", 1)
        # A mistake here must not pass for a graph that does not compile.
        check_threads(threads)
        if engine != "iree" and (flags or threads > 1):
            raise ValueError(f'{"iree_flags" if flags else "threads"} needs the engine "iree"')
        target = target_with(flags) if flags else None
        return cls(
            options=Options.of(_OUTPUT_TYPES[engine], target, explains=False, **given),
            engine=engine,
            iree_flags=flags,
            threads=threads,
            freeze_weights=bool(options.get("freeze_weights")),
            cache_dir=Path(cache_dir) if cache_dir else None,
            fallback=bool(options.get("fallback", True)),
        )
