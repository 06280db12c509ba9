"""Encodings, which turn a genome into a Shape. Only `latent` imports torch."""

__all__ = ["corrected", "dct", "fields", "latent", "parametric", "pca", "residual"]
