"""A time-delay network that hears phones in an encoder's frames, and its use as a front end.

For each frame it names three things: the phone before the present one, the present one, and the
one after. Class 0 is silence for the present phone, and a word's edge for its neighbours.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from speechmce.arrays import Arrays, Floats
from speechmce.errors import SpeechMCEError
from speechmce.features.encoder import Encoder
from speechmce.features.encoder_weights import DEFAULT, load_encoder
from speechmce.features.extractor import Derived, Extractor, OverlapStream, Stream
from speechmce.io.model_file import reading_model
from speechmce.io.paths import PathLike
from speechmce.mce.protocols import Discriminant, Gradient
from speechmce.models.checks import require

HEADS, EDGE = 3, 0
TAPS = (0,), (0, 1, 2), (0, 2, 4), (0,)  # The frames of the layer below that each layer joins.
REACH = sum(taps[-1] for taps in TAPS) // 2  # Frames on each side that an output depends on.
LEAST_MARGIN = -16.0  # Nats.
STORED_AS = "search/network/"  # Among a transcriber's `extras`.
_ALIKE = 0.99  # The least correlation of two runs of one encoder.


def probe_of(encoder: Encoder) -> Floats:
    """Two frames of a chirp. They tell encoders apart, however each one's weights are stored."""
    times = np.arange(encoder.rate // 2) / encoder.rate
    chirp = np.sin(20_000 * times**2).astype(np.float32) / 4
    return encoder.replace(silent_blocks=0).extract(chirp)[[3, -3]]


def gives_probe(encoder: Extractor, probe: Floats) -> bool:
    if not isinstance(encoder, Encoder) or encoder.dimensions != probe.shape[-1]:
        return False
    return bool(np.corrcoef(probe_of(encoder).ravel(), probe.ravel())[0, 1] > _ALIKE)


@dataclass(frozen=True, eq=False)
class PhoneNetwork(Discriminant):
    """Each matrix is (inputs + 1, outputs), and its last row is the bias.

    whitening: takes an encoder's frame to the network's input, most variable direction first.
    layers: one for each of `TAPS`, with rectifiers between them.
    probe: `probe_of` the encoder on whose frames it was trained.
    """

    whitening: Floats
    layers: tuple[Floats, ...]
    probe: Floats

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str = STORED_AS) -> Self:
        names = ["probe", "whitening", *(f"layer{depth}" for depth in range(len(TAPS)))]
        probe, *matrices = (arrays[prefix + name].astype(np.float32) for name in names)
        sound = all(one.ndim == 2 and one.size and np.isfinite(one).all() for one in matrices)
        joined = zip(matrices, matrices[1:], TAPS, strict=False)
        require("phone network", {
            "its layers must be finite, and fit each other": sound
            and all(len(above) == len(taps) * below.shape[1] + 1 for below, above, taps in joined)
            and matrices[-1].shape[1] % HEADS == 0 and probe.shape == (2, len(matrices[0]) - 1),
        })  # fmt: skip
        return cls(matrices[0], tuple(matrices[1:]), probe)

    def to_arrays(self) -> Arrays:
        arrays = self.parameters() | {"whitening": self.whitening, "probe": self.probe}
        return {STORED_AS + name: values.astype(np.float16) for name, values in arrays.items()}

    @property
    def classes(self) -> int:
        return self.layers[-1].shape[1] // HEADS

    def whitened(self, frames: Floats) -> Floats:
        return frames @ self.whitening[:-1] + self.whitening[-1]

    def differentiate(self, chunks: Floats) -> tuple[Floats, Gradient]:
        """From whitened (chunks, frames, values), a row of potentials for each frame and head.

        The first and last `REACH` frames of a chunk are only context.
        """
        inputs, signal = list[Floats](), chunks
        for layer, taps in zip(self.layers, TAPS, strict=True):
            if inputs:
                np.maximum(signal, 0, out=signal)
            length = signal.shape[1] - taps[-1]
            joined = np.concatenate([signal[:, tap : tap + length] for tap in taps], axis=2)
            inputs.append(joined.reshape(-1, joined.shape[2]))
            signal = (inputs[-1] @ layer[:-1] + layer[-1]).reshape(len(chunks), length, -1)

        def gradient(weights: Floats) -> Arrays:
            slopes, deltas = {}, weights.astype(chunks.dtype).reshape(len(inputs[-1]), -1)
            for depth in reversed(range(len(TAPS))):
                slopes[f"layer{depth}"] = np.vstack([inputs[depth].T @ deltas, deltas.sum(axis=0)])
                if depth:
                    by_input = deltas @ self.layers[depth][:-1].T * (inputs[depth] > 0)
                    deltas = _unjoined(by_input, len(chunks), TAPS[depth])
            return slopes

        return signal.reshape(-1, self.classes), gradient

    @cached_property
    def _folded(self) -> Self:
        """With the whitening inside the first layer, which saves a fifth of the work."""
        first = self.whitening @ self.layers[0][:-1]
        first[-1] += self.layers[0][-1]
        return replace(self, layers=(first, *self.layers[1:]))

    def margins(self, frames: Floats) -> Floats:
        """Each class's log posterior less the best in its head, as (frames, heads × classes)."""
        if len(frames) == 0:
            return np.empty((0, HEADS * self.classes), np.float32)
        potentials = self._folded.scores(np.pad(frames, [(REACH, REACH), (0, 0)], "edge")[None])
        margins = np.maximum(potentials - potentials.max(axis=1, keepdims=True), LEAST_MARGIN)
        return margins.reshape(len(frames), -1)

    def parameters(self) -> Arrays:
        return {f"layer{depth}": layer for depth, layer in enumerate(self.layers)}

    def with_parameters(self, parameters: Arrays) -> Self:
        return replace(self, layers=tuple(parameters[name] for name in self.parameters()))


def _unjoined(by_input: Floats, chunks: int, taps: tuple[int, ...]) -> Floats:
    """The gradient by a layer's frames, from that by the joined frames of the layer above."""
    parts = by_input.reshape(chunks, len(by_input) // chunks, len(taps), -1)
    total = np.zeros((chunks, parts.shape[1] + taps[-1], parts.shape[3]), parts.dtype)
    for number, tap in enumerate(taps):
        total[:, tap : tap + parts.shape[1]] += parts[:, :, number]
    return total.reshape(-1, total.shape[2])


class PhoneMargins(Derived, frozen=True):
    """A front end whose frames are `PhoneNetwork.margins` of an encoder's."""

    encoder: Encoder
    network: PhoneNetwork

    @classmethod
    def of(cls, network: PhoneNetwork, source: PathLike | None = None) -> Self:
        """With the encoder from `source`, which must be the one that the network knows."""
        if not gives_probe(encoder := load_encoder(source), network.probe):
            raise SpeechMCEError(
                f'The phone network was not trained on the encoder "{encoder.source}". Give '
                f"--encoder {DEFAULT} or a folder with a copy of it, or use --front-end mfcc."
            )
        return cls(encoder, network)

    period = property(lambda self: self.encoder.period)
    base = property(lambda self: self.encoder)

    @property
    def dimensions(self) -> int:
        return HEADS * self.network.classes

    @property
    def context_frames(self) -> tuple[int, int]:
        past, future = self.encoder.context_frames
        return past + REACH, future + REACH

    def extract(self, samples: Floats) -> Floats:
        return self.network.margins(self.encoder.extract(samples))

    def stream(self) -> Stream:
        return self.stream_from(0)

    def stream_from(self, first_sample: int) -> Stream:
        source = self.encoder.stream_from(first_sample)
        return OverlapStream(self.network.margins, self.dimensions, (REACH, REACH), source=source)


def english_network() -> PhoneNetwork:
    """That of the built-in model, which search by example and an index use too."""
    with reading_model(Path("english"), "strings") as (_, arrays):
        return PhoneNetwork.from_arrays(arrays, "extras/" + STORED_AS)
