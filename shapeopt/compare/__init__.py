"""Benchmarks of an encoder against other codecs, and of searches against each other."""

__all__ = ["codecs", "compression", "compression_figure", "search"]
