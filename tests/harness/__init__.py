"""Sets up what the tests and benchmarks run against.

Standard library only: this package runs before any virtual environment exists.
"""
