"""Turns a study into a plan: applies overrides, builds the design space and reads every file."""

__all__: list[str] = []
