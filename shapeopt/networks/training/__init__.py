"""Training an autoencoder on a dataset."""

from shapeopt.networks.training.job import TrainingResult, train_encoder

__all__ = ["TrainingResult", "train_encoder"]
