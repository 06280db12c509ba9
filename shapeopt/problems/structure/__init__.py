"""The `structure` problem: a flat part with supports and loads, made as light as they allow.

The registry loads `definition.StructureProblem`; nothing else imports this package.
"""

__all__: list[str] = []
