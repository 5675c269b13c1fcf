"""Benchmarks. Each runs as `python -m e2e.benchmarks.NAME` and prints a Markdown table."""
