"""What a command loads and leaves behind when it runs an encoder spotter."""

import asyncio
import os
import re
import subprocess
import sys

import soundfile

from tests.deploy.test_serve import ANY_PORT, stream, talk

_SPEECHMCE = [sys.executable, "-X", "importtime", "-m", "speechmce"]
_SLOW = {"numba", "llvmlite", "scipy", "sklearn", "onnx", "librosa", "matplotlib", "av", "pydantic"}


def assert_light(log):
    packages = set(re.findall(r"\| +(\w+)", log))
    assert "onnxruntime" in packages
    assert packages & _SLOW == set()


def test_spot_loads_nothing_slow_and_keeps_no_device_identifier(encoder_model, sayings, tmp_path):
    unset = "ORT_DISABLE_TELEMETRY", "CI", "XDG_CACHE_HOME"
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    command, home = [*_SPEECHMCE, "spot", encoder_model, sayings], {"HOME": str(tmp_path)}
    done = subprocess.run(command, capture_output=True, text=True, env=environment | home)
    assert "SEVEN" in done.stdout
    assert_light(done.stderr)
    assert list(tmp_path.iterdir()) == []


def test_serve_loads_nothing_slow(encoder_model, encoder_spotter, sayings, tmp_path):
    command, log = [*_SPEECHMCE, "serve", encoder_model, "--uri", ANY_PORT], ""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            while (line := server.stderr.readline()) and "Listening" not in line:
                log += line
            messages = stream(soundfile.read(sayings, dtype="float32")[0])
            events = asyncio.run(talk(line.split()[2], messages))
        finally:
            server.terminate()
        assert_light(log + server.stderr.read())
    expected = [(one.label, round(1000 * one.end)) for one in encoder_spotter.spot(sayings)]
    assert [(one.data["name"], one.data["timestamp"]) for one in events] == sorted(
        expected, key=lambda one: one[1]
    )
