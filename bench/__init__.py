"""Benchmarks of irjit, and checks on whole models. docs/performance.md describes them."""
