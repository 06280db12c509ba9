"""The base class of search strategies. `shapeopt.search.registry` finds the built-in ones."""

from shapeopt.search.strategies.base import Strategy

__all__ = ["Strategy"]
