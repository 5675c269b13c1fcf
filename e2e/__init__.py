"""Cases, real networks, fuzzers and benchmarks. Eager PyTorch is the oracle throughout."""
