"""Turns polygons into lines, circular arcs and splines."""

__all__: list[str] = []
