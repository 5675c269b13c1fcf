"""Compares the nests of many drawn layers with eager PyTorch, with each load and store checked."""

import argparse
import sys

from e2e.nests.check import CPUS, find_faults
from e2e.nests.draws import KINDS, draw_case

_LAYERS_IN_A_MODULE = 4


def _faults_of(kind: str, seeds: range, cpu: str) -> list[str]:
    """If the module fails as a whole, its layers are tried one by one."""
    cases = [draw_case(kind, seed) for seed in seeds]
    try:
        return find_faults(cases, cpu, fast_math=kind == "winograd")
    except Exception as error:
        alone = [one for seed in seeds if seeds[1:] for one in _faults_of(kind, range(seed, seed + 1), cpu)]
        return alone or [f"{[case.name for case in cases]} raises {error!r:.600}"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--seed", type=int, default=100, help="that of the first layer of each kind")
    parser.add_argument("--layers", type=int, default=120, help="how many of each kind")
    options, count = parser.parse_args(), 0
    seeds = range(options.seed, options.seed + options.layers)
    for start in range(0, len(seeds), _LAYERS_IN_A_MODULE):
        some = seeds[start : start + _LAYERS_IN_A_MODULE]
        cpu = CPUS[some[0] // _LAYERS_IN_A_MODULE % len(CPUS)]
        for kind in options.kinds:
            for fault in _faults_of(kind, some, cpu):
                count += 1
                print(f"{cpu}: {fault}", flush=True)
        print(f"{count} faults up to seed {some[-1]}", flush=True)
    return min(count, 1)


if __name__ == "__main__":
    sys.exit(main())
