"""Figures of trained models."""

__all__ = ["manifold", "panels", "recovery", "training"]
