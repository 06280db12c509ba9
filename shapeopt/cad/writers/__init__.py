"""One module for each output format, each with `write_file(shape, path, settings)`."""

__all__: list[str] = []
