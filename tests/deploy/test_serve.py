"""The `wyoming` package's own client, against a server on loopback."""

import asyncio
import dataclasses
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.ping import Ping
from wyoming.wake import Detect

from speechmce import SpeechMCEError, Spotter
from speechmce.deploy.server import serving
from speechmce.features.encoder import EncoderStream

STORED = Path(__file__).parents[1] / "stored"
MODEL, ANY_PORT = STORED / "spotter-hmm.model", "tcp://127.0.0.1:0"
SAMPLES = np.tile(np.pad(soundfile.read(STORED / "seven.flac", dtype="float32")[0], 4000), 2)
NOT_DETECTED = [("not-detected", None, None)]


@pytest.fixture(scope="module")
def spotter():
    return Spotter.load(MODEL)


@pytest.fixture(scope="module")
def expected(spotter):
    found = spotter.spot_samples(SAMPLES, 16_000)
    assert [one.label for one in found] == ["SEVEN"] * 2
    return [("detection", one.label, round(1000 * one.end)) for one in found]


def chunks(samples=SAMPLES, size=2048, rate=16_000, width=2, channels=1, timestamp=None):
    samples = soxr.resample(samples, 16_000, rate).astype(float).repeat(channels)
    coded = np.round(samples * 2 ** (8 * width - 1)).astype("<i4") + 128 * (width == 1)
    audio = coded.view(np.uint8).reshape(-1, 4)[:, :width].tobytes()
    starts = range(0, len(audio), size)
    return [AudioChunk(rate, width, channels, audio[at : at + size], timestamp) for at in starts]


def stream(*arguments, **layout):
    return [AudioStart(16_000, 2, 1), *chunks(*arguments, **layout), AudioStop()]


async def answers(client, messages):
    """All that the server says to `messages`. It answers a ping after all that came before."""
    for message in [*messages, Ping()]:
        await client.write_event(message if isinstance(message, Event) else message.event())
    events = []
    while (event := await client.read_event()) and event.type != "pong":
        events.append(event)
    return events


def brief(events):
    return [(one.type, one.data.get("name"), one.data.get("timestamp")) for one in events]


async def talk(address, messages):
    async with AsyncClient.from_uri(address) as client:
        return await answers(client, messages)


def served(models, scenario, uri=ANY_PORT, **options):
    """The result of an async function of the address, or the answers to a list of messages."""

    async def run():
        async with asyncio.timeout(120), serving(models, uri=uri, **options) as address:
            return await (scenario(address) if callable(scenario) else talk(address, scenario))

    return asyncio.run(run())


def connect(address):
    return asyncio.open_connection("127.0.0.1", int(address.rpartition(":")[2]))


def test_describe_lists_the_keywords(spotter):
    (program,) = Info.from_event(*served(spotter, [Describe()])).wake
    assert program.installed
    assert [model.name for model in program.models] == list(spotter.labels)


@pytest.mark.parametrize("size", [320, 333, 1 << 20])
def test_detections_are_those_of_spot_in_chunks_of_any_size(spotter, expected, size):
    assert brief(served(spotter, stream(size=size))) == expected


@pytest.mark.parametrize(
    ("rate", "width", "channels"), [(48_000, 2, 2), (44_100, 3, 1), (22_050, 4, 6), (16_000, 1, 1)]
)
def test_any_layout(spotter, expected, rate, width, channels):
    loud = SAMPLES / np.abs(SAMPLES).max() * 0.9
    found = brief(served(spotter, stream(loud, rate=rate, width=width, channels=channels)))
    assert found == [(*one[:2], pytest.approx(one[2], abs=60)) for one in expected]


def test_a_satellite_sends_no_start_or_stop_and_has_its_own_clock(spotter, expected):
    messages = [Detect(["seven"]), *chunks(np.pad(SAMPLES, (0, 16_000)), timestamp=5000)]
    assert brief(served(spotter, messages)) == [(*one[:2], one[2] + 5000) for one in expected]


def test_each_stream_of_a_connection_starts_afresh(spotter, expected):
    messages = [*stream(), *stream(np.zeros(8000, np.float32)), *stream(), AudioStop()]
    assert brief(served(spotter, messages)) == [*expected, *NOT_DETECTED] * 2


def test_the_layout_may_change_within_a_stream(spotter, expected):
    half = SAMPLES[: len(SAMPLES) // 2]
    found = brief(served(spotter, [*chunks(half), *chunks(half, rate=48_000), AudioStop()]))
    assert found == [(*one[:2], pytest.approx(one[2], abs=60)) for one in expected]


def test_names_choose_the_keywords(spotter, expected, caplog):
    messages = [Detect(["other"], {"room": 1}), *stream(), Event("new-type"), Detect(), *stream()]
    events = served(spotter, messages)
    assert brief(events) == NOT_DETECTED + expected
    assert events[0].data["context"] == {"room": 1}
    assert "'other', which no model here detects" in caplog.text


def test_streams_are_independent(spotter, expected):
    async def several(address):
        streams = [stream(), stream(0 * SAMPLES)] * 3
        return await asyncio.gather(*(talk(address, messages) for messages in streams))

    assert list(map(brief, served(spotter, several))) == [expected, NOT_DETECTED] * 3


def line(kind, **fields):
    return json.dumps({"type": kind, **fields}).encode() + b"\n"


def chunk_line(**changed):
    return line("audio-chunk", data={"rate": 16_000, "width": 2, "channels": 1} | changed)


NONSENSE = {
    b"GET / HTTP/1.1\r\n\r\n": "not a Wyoming",
    b"\xff\xfe\n": "not a Wyoming",
    b"[1]\n": "not a Wyoming",
    b"{}\n": "not a Wyoming",
    b"[" * 50_000 + b"\n": "not a Wyoming",
    b"x" * 66_000: "not a Wyoming",
    line("ping", data=[1]): "not a Wyoming",
    line("ping", data={"text": "\ud800"}): "not a Wyoming",
    line("ping", data_length="1"): "not a Wyoming",
    line("ping", data_length=1 << 40): "the limit is",
    line("audio-chunk", payload_length=1 << 40): "the limit is",
    line("audio-chunk"): "needs a rate",
    line("detect", data={"names": [1]}): "list of strings",
    chunk_line(rate=0): "rate of 0",
    chunk_line(width=5): "width is 5",
    chunk_line(channels=10**9): "channels",
}


def test_bad_clients_are_told_why_and_harm_no_other(spotter, expected, caplog):
    async def scenario(address):
        (_, stalled), (_, dropped) = await connect(address), await connect(address)
        stalled.write(line("audio-chunk", payload_length=100) + b"12")
        dropped.write(chunk_line()[:-2] + b', "payload_length": 64000}\n' + bytes(64_000))
        await dropped.drain()
        dropped.transport.abort()
        good = asyncio.create_task(talk(address, stream()))
        for sent, cause in NONSENSE.items():
            reader, writer = await connect(address)
            writer.write(sent)
            assert cause in (await reader.read()).decode(), sent[:50]
            writer.close()
        found = await good
        stalled.close()
        return found

    assert brief(served(spotter, scenario)) == expected
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


def test_at_the_limit_idle_clients_give_way_and_streaming_ones_do_not(
    spotter, expected, monkeypatch
):
    monkeypatch.setattr("speechmce.deploy.server._IDLE_SECONDS", 1000)

    async def scenario(address):
        async with AsyncClient.from_uri(address) as idle:
            await answers(idle, [])
            async with AsyncClient.from_uri(address) as streaming:
                messages = stream()
                first = await answers(streaming, messages[:3])
                assert await idle.read_event() is None
                async with AsyncClient.from_uri(address) as extra:
                    assert (await extra.read_event()).data["code"] == "busy"
                return first + await answers(streaming, messages[3:])

    assert brief(served(spotter, scenario, max_connections=1)) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="It has no Unix sockets.")
def test_a_unix_socket_never_replaces_a_file(spotter, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine").write_text("notes")
    with pytest.raises(SpeechMCEError, match="Cannot listen"):
        served(spotter, [], "unix://mine")
    assert Path("mine").read_text() == "notes"
    assert brief(served(spotter, stream(), f"unix://{tmp_path}/s")) == expected


def test_mistakes_at_the_start_get_a_message(spotter):
    for uri in "10400", "tcp://127.0.0.1", "tcp://:10400", "http://127.0.0.1:1", "unix://":
        with pytest.raises(SpeechMCEError, match="not an address"):
            served(spotter, [], uri)
    with pytest.raises(SpeechMCEError, match="Two keywords"):
        served([spotter, MODEL], [])
    with pytest.raises(SpeechMCEError, match="Cannot listen"):
        served(spotter, lambda address: serving(spotter, uri=address).__aenter__())


@pytest.mark.skipif(sys.platform == "win32", reason="It has no SIGTERM.")
def test_the_command_serves_until_it_is_stopped(expected):
    command = [sys.executable, "-m", "speechmce", "serve", MODEL, "--uri", ANY_PORT]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(one for one in server.stderr if "Listening" in one).split()[2]
            assert brief(asyncio.run(talk(address, stream()))) == expected
        finally:
            server.send_signal(signal.SIGTERM)
        assert (server.stderr.read(), server.wait()) == ("", 0)


def test_models_on_one_encoder_run_it_once(encoder_model, sayings, monkeypatch):
    first, second = Spotter.load(encoder_model), Spotter.load(encoder_model)
    second = dataclasses.replace(second, labels=[f"my {label}" for label in second.labels])
    samples = soundfile.read(sayings, 80_000, dtype="float32")[0]
    alone, streams = [one.label for one in first.spot_samples(samples, 16_000)], []

    async def scenario(address):
        push = EncoderStream.push
        monkeypatch.setattr(
            EncoderStream, "push", lambda own, *a, **k: streams.append(own) or push(own, *a, **k)
        )
        return await talk(address, stream(samples))

    names = [one.data["name"] for one in served([first, second], scenario)]
    assert alone
    assert sorted(names) == sorted([*alone, *(f"my {label}" for label in alone)])
    assert len(set(streams)) == 1
