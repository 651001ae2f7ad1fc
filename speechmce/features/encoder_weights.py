"""Finding Whisper's weights, on the Hugging Face hub or in a folder, and making an `Encoder`."""

import json
import logging
import os
from pathlib import Path
from typing import Literal

import numpy as np

from speechmce.arrays import Arrays
from speechmce.errors import SpeechMCEError
from speechmce.features.encoder import Encoder, session_of
from speechmce.io.outputs.atomic import replacing
from speechmce.io.paths import PathLike
from speechmce.io.user_cache import cached_file

DEFAULT = "openai/whisper-tiny"
_REVISIONS = {DEFAULT: "169d4a4341b33bc18d8881c4b69c2e104e1cc0af"}
_FILES = "config.json", "model.safetensors"
_CURE = f"give --encoder a folder with its {' and '.join(_FILES)}, or use --front-end mfcc"
_SILENT_BLOCKS = 2  # More helped no further.
_GRAPH_VERSION = 3  # Raise it when `build_graph` changes, so that cached graphs are built again.

logger = logging.getLogger(__name__)


def chosen_source(source: PathLike | None) -> str:
    """`source`, or else `$SPEECHMCE_ENCODER`, or else the default."""
    name = str(source or os.environ.get("SPEECHMCE_ENCODER") or DEFAULT)
    return f"openai/{name}" if name.startswith("whisper-") and not Path(name).is_dir() else name


def hub_file(repo: str, file: str, revision: str | None, subject: str, cure: str) -> Path:
    """A file from the hub, or its cached copy. `subject` and `cure` are the ends of the error."""
    import huggingface_hub as hub

    try:
        if isinstance(copy := hub.try_to_load_from_cache(repo, file, revision=revision), str):
            return Path(copy)
        logger.info("Fetching %s of %s from the Hugging Face hub. This happens once.", file, repo)
        return Path(hub.hf_hub_download(repo, file, revision=revision))
    except Exception as error:  # The hub's client raises many kinds, its HTTP library's among them.
        raise SpeechMCEError(
            f"{subject} could not be fetched from the Hugging Face hub ({type(error).__name__}). "
            f"Connect to the network once, or {cure}."
        ) from error


def _files(name: str) -> list[Path]:
    if not Path(name).is_dir():
        subject = f'The encoder "{name}" is not a folder, and'
        return [hub_file(name, file, _REVISIONS.get(name), subject, _CURE) for file in _FILES]
    paths = [Path(name, file) for file in _FILES]
    for path in paths:
        if not path.is_file():
            raise SpeechMCEError(f"{path} is missing. Copy it from the hub's page of {DEFAULT}.")
    return paths


def fingerprint(source: PathLike | None) -> object:
    """Changes whenever the weights do, for use in the key of a cached file."""
    name = chosen_source(source)
    if name in _REVISIONS and not Path(name).is_dir():
        return name, _REVISIONS[name]
    return [(path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) for path in _files(name)]


def read_weights(source: PathLike | None = None) -> tuple[Arrays, int]:
    """The encoder's weights, by the names that transformers gives them, and its count of heads."""
    from safetensors import safe_open

    config, tensors = _files(name := chosen_source(source))
    try:
        heads = int(json.loads(config.read_bytes())["encoder_attention_heads"])
        with safe_open(tensors, "np") as file:
            own = {key: key.partition("encoder.") for key in file.keys()}  # noqa: SIM118
            weights = {
                rest: file.get_tensor(key).astype(np.float32)
                for key, (start, _, rest) in own.items()
                if start in ("", "model.")
            }
        if weights["conv1.weight"].shape[0] % heads:
            raise ValueError("its width is not a multiple of its heads")
    except Exception as error:
        raise SpeechMCEError(
            f"{name} does not hold a Whisper model ({error!r}). Give one such as {DEFAULT}."
        ) from error
    return weights, heads


def load_encoder(
    source: PathLike | None = None, *, layers: int = 2, shift_ms: Literal[20, 40] = 40
) -> Encoder:
    """A front end from the first layers of Whisper's encoder, in 8-bit integers.

    Args:
        source: A model's name on the Hugging Face hub, or a folder with its `config.json` and
            `model.safetensors`. The default is `$SPEECHMCE_ENCODER`, or else whisper-tiny at a
            pinned revision. A download is kept, and is not repeated.
        layers: How many layers to keep.
        shift_ms: The time from one frame to the next: 40, or 20 at half as much work again.

    Example:
        >>> load_encoder(shift_ms=20).extract(np.zeros(16_000, np.float32)).shape[0]
        50
    """
    name = chosen_source(source)

    def write(path: Path) -> None:
        from speechmce.features.encoder_graph import build_graph

        weights, heads = read_weights(name)
        if f"layers.{layers - 1}.fc2.weight" not in weights:
            raise SpeechMCEError(f"{name} has no layer {layers}. Ask for 1 or more that it has.")
        with replacing(path) as file:
            file.write(build_graph(weights, heads=heads, layers=layers, shift_ms=shift_ms))

    key = fingerprint(name), layers, shift_ms, _GRAPH_VERSION
    graph = cached_file("encoder.onnx", key, write).read_bytes()
    width = session_of(graph).get_outputs()[-1].shape[1]
    shown = Path(name).name if Path(name).is_dir() else name
    return Encoder(graph, shown, layers, shift_ms, width, silent_blocks=_SILENT_BLOCKS)
