from pathlib import Path


def compute_stress(shape, load, deck: Path):
    factor = float(Path(deck).read_text())
    return {"stress": factor * load / shape.area}
