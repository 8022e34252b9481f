"""The sizes past which input is refused."""

MAX_SIDE = 8192
"""Pixels along one side of an image."""

MAX_RAYS = 2**26
"""Views times bins."""

MAX_VALUES = 2**30
"""Of a user's own scan that are read at once, and of the result: 4 GiB in float32."""

MAX_LINE_INTEGRAL = 50
"""No ray is so deep, so larger values are counts."""
