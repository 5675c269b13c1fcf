"""The fuzzer, the deliberate breaks, the benchmarks, the demo and the generators of docs."""
