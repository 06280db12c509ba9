"""Drawings as line segments, after Tang, Wei and Hao, IEEE Access 7 (2019), "Using a
Vertical-Stream Variational Auto-Encoder to Generate Segment-Based Images".

Segments are rows of (x0, y0, x1, y1), with y up. A fifth column, if there is one, is salience.
"""

__all__ = ["normalising", "rings", "sources"]
