"""Turns drawn curves into material: joining, nesting, and removal of annotation."""

__all__: list[str] = []
