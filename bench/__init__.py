"""Benchmarks. Each `*_bench.py` here is found by name, and marks its own with `@benchmark`."""
