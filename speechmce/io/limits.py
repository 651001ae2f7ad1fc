"""The limits on audio and on features, wherever they come from."""

LOWEST_RATE, HIGHEST_RATE = 1000, 384_000  # Hz.
MOST_CHANNELS = 64
LARGEST_FEATURE = 1e12  # Sums of squares must fit float32.
