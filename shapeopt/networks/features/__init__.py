"""Geometric features that the networks extract from images and line segments."""

__all__ = ["distances", "pixels", "streams", "walls"]
