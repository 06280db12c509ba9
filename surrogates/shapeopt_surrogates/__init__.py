"""What stands in for a physical test: solvers and learned models."""
