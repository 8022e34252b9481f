"""The sizes and values past which input is refused."""

MAX_SIDE = 8192
"""The most pixels along one side of an image."""

MAX_RAYS = 2**26
"""The most rays in a sinogram: views times bins."""

MAX_VALUES = 2**30
"""The most values of a user's scan that are read at once, and of its result: 4 GiB in float32."""

MAX_LINE_INTEGRAL = 50
"""The largest plausible line integral. Larger values are photon counts."""

MAX_MEAN_INTENSITY = 5
"""The largest plausible mean of intensities that are 1 in air. Larger values are photon counts."""
