"""The `options` of `torch.compile`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

from platformdirs import user_cache_path

from ..options import Options
from ..runner import Engine
from ..targets import choose

NAME = 'the "torch_mlir_layout" back end'
_OF_THE_PIPELINE = ("absorb", "fast_math", "disable", "pointwise_ops")


@dataclass(frozen=True)
class Settings:
    options: Options
    engine: Engine
    iree_flags: Sequence[str]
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
        settings = cls(
            options=Options.of("tosa" if engine == "tosa" else "linalg-on-tensors", explains=False, **given),
            engine=engine,
            iree_flags=options.get("iree_flags", ()),
            freeze_weights=bool(options.get("freeze_weights")),
            cache_dir=Path(cache_dir) if cache_dir else None,
            fallback=bool(options.get("fallback", True)),
        )
        # A mistake here must not pass for a graph that does not compile.
        if isinstance(settings.iree_flags, str) or (settings.iree_flags and settings.engine != "iree"):
            raise ValueError('iree_flags must be a list, and needs the engine "iree"')
        return settings
