"""The contract of an `Encoding`."""

from collections.abc import Callable

import numpy as np
import pytest

from shapeopt.geometry.shape import Shape
from shapeopt.protocols import DescriptiveEncoding, Encoding, InvertibleEncoding

GENOME_COUNT = 4


def _compute_overlap(first: Shape, second: Shape, margin_fraction: float = 0.0) -> float:
    """Return the intersection over union of two shapes, each grown by a fraction of their size."""
    x0, y0, x1, y1 = first.bounds
    margin = margin_fraction * max(x1 - x0, y1 - y0)
    a, b = first.polygons.buffer(margin), second.polygons.buffer(margin)
    return float((a & b).area / (a | b).area)


class EncodingContract:
    """Tests an encoding. Define the fixture `create_encoding`, a function without arguments.

    Attributes:
        min_round_trip_overlap: For an invertible encoding, the minimum intersection over union of
            a decoded shape and its reconstruction. Both are grown by 2% of their size first, since
            thin walls would otherwise hardly overlap.
    """

    min_round_trip_overlap = 0.7

    @pytest.fixture
    def encoding(self, create_encoding: Callable[[], Encoding]) -> Encoding:
        """One instance of the encoding."""
        return create_encoding()

    def test_examples_are_finite_genomes(self, encoding: Encoding) -> None:
        """`examples` has at least two distinct rows of `dimension` finite numbers."""
        examples = np.asarray(encoding.examples)
        assert examples.ndim == 2 and examples.shape[1] == encoding.dimension > 0
        assert np.isfinite(examples).all() and np.ptp(examples, axis=0).any()

    def test_equal_encodings_agree(
        self, encoding: Encoding, create_encoding: Callable[[], Encoding]
    ) -> None:
        """A second instance has the same identity, examples and shapes, so that a run resumes."""
        other = create_encoding()
        assert isinstance(encoding.identity, str) and encoding.identity == other.identity
        np.testing.assert_array_equal(encoding.examples, other.examples)
        genomes = encoding.examples[:1]
        assert encoding.decode(genomes)[0].digest == other.decode(genomes)[0].digest

    def test_examples_decode_independently_of_their_batch(self, encoding: Encoding) -> None:
        """Each row gives one valid shape, whatever the other rows are, and is not modified."""
        genomes = np.array(encoding.examples[:GENOME_COUNT])
        shapes = encoding.decode(genomes)
        np.testing.assert_array_equal(genomes, encoding.examples[:GENOME_COUNT])
        assert len(shapes) == len(genomes) and len({shape.units for shape in shapes}) == 1
        assert all(shape.polygons.is_valid and not shape.is_empty for shape in shapes)
        assert _compute_overlap(encoding.decode(genomes[-1:])[0], shapes[-1]) > 0.999

    def test_extrapolated_genomes_decode_without_an_exception(self, encoding: Encoding) -> None:
        """A search proposes genomes somewhat beyond the examples. Their shapes may be empty."""
        low, high = encoding.examples.min(axis=0), encoding.examples.max(axis=0)
        margin = 0.1 * (high - low)
        shapes = encoding.decode(np.array([low - margin, high + margin]))
        assert [type(shape) for shape in shapes] == [Shape, Shape]

    def test_encode_inverts_decode(self, encoding: Encoding) -> None:
        """An invertible encoding reconstructs its own shapes."""
        if not isinstance(encoding, InvertibleEncoding):
            pytest.skip("the encoding has no encode method")
        shapes = encoding.decode(encoding.examples[:2])
        genomes = encoding.encode(shapes)
        assert genomes.shape == (len(shapes), encoding.dimension)
        for shape, reconstruction in zip(shapes, encoding.decode(genomes), strict=True):
            assert _compute_overlap(shape, reconstruction, 0.02) >= self.min_round_trip_overlap

    def test_descriptors_distinguish_genomes(self, encoding: Encoding) -> None:
        """A descriptive encoding gives one finite row for each genome."""
        if not isinstance(encoding, DescriptiveEncoding):
            pytest.skip("the encoding has no compute_descriptors method")
        genomes = encoding.examples[:GENOME_COUNT]
        descriptors = encoding.compute_descriptors(genomes)
        assert descriptors.ndim == 2 and len(descriptors) == len(genomes)
        assert np.isfinite(descriptors).all() and np.ptp(descriptors, axis=0).any()
