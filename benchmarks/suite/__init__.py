"""Skein beside its peers. A benchmark is a module here and an entry in `__main__`."""
