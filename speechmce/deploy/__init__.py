"""Putting a spotter to work: as one ONNX file, or as a Wyoming service."""

DEFAULT_URI = "tcp://127.0.0.1:10400"
MAX_CONNECTIONS = 256
