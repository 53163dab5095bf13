"""Trimming a small board whose writes are noisy, a cell at a time. `twin` uses it."""

from analogtrain.methods.trim.sweeps import Trim

__all__ = ["Trim"]
