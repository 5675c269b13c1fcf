"""The ways to compile a model that `tune` tries, the most promising first."""

from dataclasses import dataclass, replace
from typing import Any

FLAG_SETS = {"default": ()}
from ..targets import Target

STOCK = "stock"
"""The baseline. No target stands for it, since it has none of the repairs that keep a module right."""
_PLANS: dict[str, dict[str, Any]] = {
    STOCK: {"fold_permutes": False},
    "absorb=auto": {"absorb": "auto"},
    "absorb=all": {"absorb": "all"},
    "convolutions kept": {"absorb": "auto", "matmul_gain": 0},
    "absorb=none": {"absorb": "none"},
    "no optimiser": {"fold_permutes": False},
}
_FIRST = (
    (STOCK, "default"),
    ("absorb=auto", "default"),
    ("absorb=auto", "O3"),
    ("no optimiser", "default"),
    *((plan, flags) for flags in ("im2col", "O3") for plan in (STOCK, "no optimiser")),
)


@dataclass(frozen=True)
class Choice:
    plan: str
    flags: str
    target: Target

    @property
    def name(self) -> str:
        return f"{self.plan}{', fast math' * bool(self.target.fast_math)}"


def choices_for(target: Target) -> list[Choice]:
    """Each keeps what `target` says of the chip, and its flags are a set of their own."""
    flag_sets = (
        dict(FLAG_SETS) if target.iree_flags is None else {"the target's": target.iree_flags, **FLAG_SETS}
    )
    own = [(plan, flags) for plan in (STOCK, "absorb=auto") for flags in flag_sets.keys() - FLAG_SETS.keys()]
    rest = [(plan, flags) for flags in flag_sets for plan in _PLANS]
    plain = replace(target, fold_permutes=None, absorb=None, fast_math=None)
    allowed = (True, None) if target.fast_math else (None,)
    return [
        Choice(plan, flags, replace(plain, **_PLANS[plan], fast_math=fast, iree_flags=flag_sets[flags]))
        for plan, flags in dict.fromkeys((*own, *_FIRST, *rest))
        for fast in ((None,) if "fold_permutes" in _PLANS[plan] else allowed)
    ]
