"""Small speech recognisers, trained to make the fewest errors (MCE/GPD)."""

import os

import lazy_loader

__version__ = "0.2.0"

# ONNX Runtime would otherwise store a device identifier and report each model to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# The stub beside this file lists the public names. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
