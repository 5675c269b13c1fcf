"""Benchmarks. Each runs as `python -m tools.benchmarks.NAME` and prints a Markdown table."""
