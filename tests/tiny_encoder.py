"""A folder like that of a Whisper model, with a narrow encoder of random weights."""

import functools
import json

import numpy as np
from safetensors.numpy import save_file

WIDTH, HEADS, LAYERS, BANDS = 48, 2, 3, 80


def random_weights():
    random, weights = np.random.default_rng(0), {}

    def add(name, *shape, gain=1.0):
        weights[f"{name}.weight"] = random.normal(0, gain / np.prod(shape[1:]) ** 0.5, shape)
        weights[f"{name}.bias"] = random.normal(0, 0.1, shape[0])

    # Strong convolutions let the sound outweigh the positions, so that words can be told apart.
    add("conv1", WIDTH, BANDS, 3, gain=4)
    add("conv2", WIDTH, WIDTH, 3, gain=8)
    for layer in (f"layers.{number}" for number in range(LAYERS)):
        for part in "q", "k", "v", "out":
            add(f"{layer}.self_attn.{part}_proj", WIDTH, WIDTH)
        del weights[f"{layer}.self_attn.k_proj.bias"]
        add(f"{layer}.fc1", 2 * WIDTH, WIDTH)
        add(f"{layer}.fc2", WIDTH, 2 * WIDTH)
        for norm in "self_attn_layer_norm", "final_layer_norm":
            add(f"{layer}.{norm}", WIDTH, gain=0.1)
            weights[f"{layer}.{norm}.weight"] += 1
    return {name: values.astype(np.float32) for name, values in weights.items()}


def write_tiny_encoder(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps({"encoder_attention_heads": HEADS}))
    weights = {f"model.encoder.{name}": values for name, values in random_weights().items()}
    save_file(weights, folder / "model.safetensors")
    return folder


@functools.cache
def random_phone_network(classes=8, hidden=16):
    """On the frames of the tests' default encoder."""
    import speechmce
    from speechmce.archive.phone_network import TAPS, PhoneNetwork, probe_of

    random, widths = np.random.default_rng(0), [WIDTH, hidden, hidden, hidden, 3 * classes]
    shapes = [(len(taps) * widths[n] + 1, widths[n + 1]) for n, taps in enumerate(TAPS)]
    layers = tuple(random.normal(0, 2 / shape[0] ** 0.5, shape).astype("f4") for shape in shapes)
    whitening = np.eye(WIDTH + 1, WIDTH, dtype="f4")
    return PhoneNetwork(whitening, layers, probe_of(speechmce.load_encoder()))
