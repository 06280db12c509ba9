"""Parametric families of shapes, and generators of training shapes."""

__all__ = ["beams", "blades", "classic", "freeform", "mixed", "parabolic"]
