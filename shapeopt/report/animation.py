"""The animation of a search: each new best design in turn."""

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageOps

from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.report.figures import BEST_COLOUR, compute_common_bounds
from shapeopt.report.gallery import list_ranked_designs
from shapeopt.report.sections import Animation, Row
from shapeopt.study.journal import Journal
from shapeopt.study.outcome import EvaluatedDesign, Outcome

IMAGE_PIXELS, CAPTION_PIXELS = 420, 30
MAX_FRAME_COUNT = 40
FRAME_DURATION_MS, LAST_FRAME_DURATION_MS = 300, 2500


def build_evolution_animation(
    outcome: Outcome, best: EvaluatedDesign, journal: Journal
) -> Animation:
    """Return one frame for each generation that improved the first objective, and then `best`."""
    metric, incumbents, earliest_generation = outcome.objective_spec.metrics[0], [], np.inf
    for row in list_ranked_designs(outcome):
        if row.design.generation < earliest_generation:
            earliest_generation = row.design.generation
            incumbents.append((row.design, row.metrics[metric], outcome.fidelities[0]))
    incumbents = incumbents[:: len(incumbents) // MAX_FRAME_COUNT + 1][::-1]
    incumbents.append((best.design, best.metrics[metric], best.fidelity))
    shapes = [
        outcome.export_transform(journal.get_shape(design.digest)) for design, _, _ in incumbents
    ]
    viewport = Frame.around(compute_common_bounds(shapes), IMAGE_PIXELS, best.shape.units, fill=0.9)
    palette = np.linspace((255,) * 3, ImageColor.getrgb(BEST_COLOUR), 256).astype(np.uint8)
    frames = []
    rows: list[Row] = []
    for (design, score, fidelity), shape in zip(incumbents, shapes, strict=True):
        frame = Image.fromarray(rasterise(shape, viewport))
        frame = ImageOps.expand(frame, (0, 0, 0, CAPTION_PIXELS))
        caption = f"generation {design.generation}: {score:.4g} at {fidelity}"
        position = (IMAGE_PIXELS / 2, IMAGE_PIXELS)
        ImageDraw.Draw(frame).text(position, caption, 255, anchor="ma", font_size=18)
        frame.putpalette(palette.tobytes())
        frames.append(frame)
        identifiers = {"design": design.id, "generation": design.generation, "fidelity": fidelity}
        rows.append({**identifiers, metric: score})
    return Animation(
        name="evolution",
        title="Evolution",
        caption="Each new best design, ending with the final one.",
        frames=frames,
        durations_ms=[FRAME_DURATION_MS] * (len(frames) - 1) + [LAST_FRAME_DURATION_MS],
        rows=rows,
    )
