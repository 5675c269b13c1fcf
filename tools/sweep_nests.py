"""Compares the nests of many drawn layers with eager PyTorch, with each load and store checked."""

import argparse
import sys
from collections import Counter

from e2e.nests.check import CPUS, find_faults
from e2e.nests.draws import KINDS, draw_case
from torch_mlir_layout.failures import CompileError

_LAYERS_IN_A_MODULE = 4
_EARLY_STAGES = ("torch.export", "import", "lowering")


def _is_refusal(error: Exception) -> bool:
    """Whether the layer does not get as far as linalg, or PyTorch's export rules out the sizes of a call."""
    is_early = isinstance(error, CompileError) and str(error).startswith(_EARLY_STAGES)
    return is_early or "exported only for" in str(error)


def _findings(kind: str, seeds: range, cpu: str) -> list[tuple[str, str]]:
    """If the module fails as a whole, its layers are tried one by one."""
    cases = [draw_case(kind, seed) for seed in seeds]
    try:
        return [("fault", fault) for fault in find_faults(cases, cpu, fast_math=kind == "winograd")]
    except Exception as error:
        alone = [one for seed in seeds if seeds[1:] for one in _findings(kind, range(seed, seed + 1), cpu)]
        words = f"{[case.name for case in cases]} raises {error!r:.600}"
        return alone or [("refusal" if _is_refusal(error) else "fault", words)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--seed", type=int, default=100, help="that of the first layer of each kind")
    parser.add_argument("--layers", type=int, default=120, help="how many of each kind")
    options, counts = parser.parse_args(), Counter()
    seeds = range(options.seed, options.seed + options.layers)
    for start in range(0, len(seeds), _LAYERS_IN_A_MODULE):
        some = seeds[start : start + _LAYERS_IN_A_MODULE]
        cpu = CPUS[some[0] // _LAYERS_IN_A_MODULE % len(CPUS)]
        for kind in options.kinds:
            for verdict, words in _findings(kind, some, cpu):
                counts[verdict] += 1
                print(f"{verdict} on {cpu}: {words}", flush=True)
        print(f"{counts['fault']} faults and {counts['refusal']} refusals up to seed {some[-1]}", flush=True)
    return min(counts["fault"], 1)


if __name__ == "__main__":
    sys.exit(main())
