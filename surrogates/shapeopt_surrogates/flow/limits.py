"""The ranges that the flow solver accepts, and those over which it is validated."""

TSR_LIMITS = (0.05, 3.0)
REYNOLDS_LIMITS = (1e4, 1e7)
MAX_OUTLINE_LENGTH = 60
"""In D; a Savonius rotor has 3.5. It bounds the time and the memory of a solve."""

# docs/validation.md compares the solver with a reference over these ranges.
VALIDATED_TSR = (0.4, 1.0)
VALIDATED_REYNOLDS = (4e5, 9e5)
VALIDATED_THICKNESS = (0.003, 0.02)
"""Mean wall thickness in D."""
