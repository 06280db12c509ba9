"""The built-in autoencoders. `shapeopt.networks.registry` finds them by name."""

__all__ = ["corrective", "field", "layers", "pixels", "splines", "strokes", "vsvae"]
