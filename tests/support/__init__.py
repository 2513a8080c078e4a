"""Drives Skein and its sources through their real clients, for the tests and benchmarks."""
