"""One module for each input format, each with `read_sketch(path, config) -> Sketch`."""

__all__: list[str] = []
