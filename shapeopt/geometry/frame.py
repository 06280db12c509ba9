"""The mapping between an image's pixels and plane coordinates."""

from dataclasses import dataclass

import numpy as np

from shapeopt.arrays import FloatArray


@dataclass(frozen=True)
class Frame:
    """The position of a square image in the plane. Row 0 is at the top.

    Attributes:
        left: The x coordinate of the image's left edge.
        top: The y coordinate of the image's top edge.
        pixel: The side of one pixel, in `units`.
        size: The number of pixels along each side.
        units: The length unit of the coordinates.
    """

    left: float
    top: float
    pixel: float
    size: int
    units: str = "m"

    @classmethod
    def around(
        cls, bounds: tuple[float, float, float, float], size: int, units: str, fill: float = 0.95
    ) -> Frame:
        """Build the frame that is centred on a bounding box.

        Args:
            bounds: (x_min, y_min, x_max, y_max), in `units`.
            size: The number of pixels along each side.
            units: The length unit of `bounds`.
            fill: The fraction of the frame's width that the longer side of `bounds` spans.

        Returns:
            The frame.
        """
        x_min, y_min, x_max, y_max = bounds
        width = max(x_max - x_min, y_max - y_min) / fill
        left, top = (x_min + x_max - width) / 2, (y_min + y_max + width) / 2
        return cls(left, top, width / size, size, units)

    @property
    def width(self) -> float:
        """The side of the whole image, in `units`."""
        return self.pixel * self.size

    def resized(self, size: int) -> Frame:
        """Return the frame of the same square with `size` pixels along each side."""
        return Frame(self.left, self.top, self.width / size, size, self.units)

    def to_pixels(self, points: FloatArray) -> FloatArray:
        """Convert (n, 2) points to (column, row); the first pixel's centre is (0.5, 0.5)."""
        return np.asarray((points - (self.left, self.top)) / (self.pixel, -self.pixel))

    def to_plane(self, pixels: FloatArray) -> FloatArray:
        """Convert (n, 2) (column, row) positions to points: the inverse of `to_pixels`."""
        return np.asarray(pixels * (self.pixel, -self.pixel) + (self.left, self.top))
