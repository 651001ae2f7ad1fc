"""Other spotters of wake words and of phonemes.

The word spotters come trained, so they take neither our features nor our augmentation. Where a
peer gives scores, its thresholds are picked on the test set, which favours it.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from benchmarks.peers import Row, recipe_settings
from speechmce.arrays import Floats
from speechmce.corpora import arctic_slt, librispeech, wakewords
from speechmce.corpora.locate import locate
from speechmce.features.resampling import resample
from speechmce.io.audio import audio_size, read_audio
from speechmce.io.clips import Clip
from speechmce.io.marks.spans import Span, label_key
from speechmce.io.paths import audio_under
from speechmce.scoring.spotting import Outcome
from speechmce.spotting.endpoints import word_span

# From int16 samples to the keyword and the score of each detection.
Hear: TypeAlias = Callable[[np.ndarray], list[tuple[str, float]]]

_RATE, _NOISE_DB = 16_000, 10
_PADDING = _RATE // 2  # Silence after a recording, so that a late detection is not lost.


def _read(path: Path) -> Floats:
    return resample(*read_audio(path), _RATE)


def _as_int16(samples: Floats) -> np.ndarray:
    return np.pad(samples.clip(-1, 1) * 32767, (0, _PADDING)).astype(np.int16)


def _wake_words(peer: str, hear: Hear, keywords: Sequence[str], *, sweep: bool) -> Iterator[Row]:
    """With `sweep`, each keyword's threshold is the lowest that gives 1 false alarm an hour."""
    clips, speech = (
        wakewords.split(locate("wakewords"))[1],
        librispeech.split(locate("librispeech"))[1],
    )
    sounds = (_read(path) for path in audio_under(locate("esc10")) if path.name[0] in "45")
    noises, random = [sound for sound in sounds if sound.std() > 1e-4], np.random.default_rng(0)
    hits = {case: {word: list[float]() for word in keywords} for case in ("", " in noise")}
    alarms, hours = {word: list[float]() for word in keywords}, dict.fromkeys(keywords, 0.0)
    for clip in *clips, *speech:
        samples = _read(clip.path)
        heard = hear(_as_int16(samples))
        for word in keywords:
            if f" {word} " not in f" {clip.label.lower()} ":
                alarms[word] += [score for label, score in heard if label == word]
                hours[word] += len(samples) / _RATE / 3600
        if clip.label in keywords:
            noise = np.resize(noises[random.integers(len(noises))], len(samples))
            level = samples[slice(*word_span(samples, _RATE))].std() * 10 ** (-_NOISE_DB / 20)
            noisy = hear(_as_int16(samples + noise * level / max(noise.std(), 1e-6)))
            for case, found in zip(hits.values(), (heard, noisy), strict=True):
                scores = [score for label, score in found if label == clip.label]
                case[clip.label].append(max(scores, default=-np.inf))
    floors = dict.fromkeys(keywords, -np.inf)
    for word in keywords if sweep else ():
        floors[word] = max(sorted(alarms[word], reverse=True)[int(hours[word]) :], default=-np.inf)
    fired = sum(score > floors[word] for word in keywords for score in alarms[word])
    note = f"{fired} false alarms in {np.mean(list(hours.values())):.1f} h of quiet"
    for name, case in hits.items():
        missed = [np.array(case[word]) <= floors[word] for word in keywords]
        percent, flags = 100 * np.mean([own.mean() for own in missed]), np.concatenate(missed)
        yield Row(f"Wake words{name}", peer, int(flags.sum()), len(flags), float(percent), note)


def porcupine() -> Iterator[Row]:
    """It needs `pip install --no-deps pvporcupine==1.9.5`, the last release that takes no key."""
    import pvporcupine

    keywords = list(wakewords.CLIPS)
    engine = pvporcupine.create(keywords=keywords, sensitivities=[0.95] * len(keywords))

    def hear(samples: np.ndarray) -> list[tuple[str, float]]:
        size = engine.frame_length
        frames = samples[: len(samples) // size * size].reshape(-1, size).tolist()
        return [(keywords[found], 1.0) for found in map(engine.process, frames) if found >= 0]

    return _wake_words("Porcupine 1.9.5, sensitivity 0.95", hear, keywords, sweep=False)


def open_wake_word() -> Iterator[Row]:
    """It needs `pip install openwakeword==0.4.0`. Of our keywords, it has a model of one."""
    import openwakeword
    from scipy.signal import find_peaks

    path = openwakeword.models["alexa"]["model_path"]
    model, step = openwakeword.Model([path]), 1280

    def hear(samples: np.ndarray) -> list[tuple[str, float]]:
        steps = samples[: len(samples) // step * step].reshape(-1, step)
        scores = np.array([0, *(max(model.predict(one).values()) for one in steps), 0])
        return [("alexa", scores[peak]) for peak in find_peaks(scores, distance=_RATE // step)[0]]

    return _wake_words("openWakeWord 0.4, alexa alone", hear, ["alexa"], sweep=True)


def pocketsphinx() -> Iterator[Row]:
    from pocketsphinx import Decoder

    with tempfile.TemporaryDirectory() as folder:
        listed = Path(folder, "keywords")
        listed.write_text("".join(f"{word} /1e-40/\n" for word in wakewords.CLIPS))
        decoder = Decoder(kws=str(listed), loglevel="FATAL")

    def hear(samples: np.ndarray) -> list[tuple[str, float]]:
        decoder.start_utt()
        decoder.process_raw(samples.tobytes(), full_utt=True)
        decoder.end_utt()
        return [(found.word.strip(), found.prob) for found in decoder.seg() or ()]

    return _wake_words("PocketSphinx", hear, list(wakewords.CLIPS), sweep=True)


def arctic_mlp() -> Iterator[Row]:
    """A frame classifier of every phone, whose smoothed posteriors fire at their peaks."""
    from scipy.ndimage import uniform_filter1d
    from scipy.signal import find_peaks
    from sklearn.neural_network import MLPClassifier
    from sklearn.preprocessing import StandardScaler

    from speechmce.spotting.training.phoneme_data import phoneme_features
    from speechmce.spotting.training.phoneme_settings import PhonemeSettings, with_encoder

    conf, marks = recipe_settings("spot_phones"), arctic_slt.phones(locate("arctic-slt"))
    front_end = with_encoder(PhonemeSettings().front_end)
    settings, clips = PhonemeSettings(front_end=front_end, held_out=0), []
    for path in (path for path in marks if not arctic_slt.is_for_testing(path)):
        rate = audio_size(path)[1]
        for span in marks[path]:
            start, stop = round(span.start * rate), round(span.end * rate)
            clips.append(Clip(path, label_key(span.label), None, start, stop))
    features = phoneme_features(clips, conf.phonemes, [], [], settings, jobs=1)
    tokens = features.segments(features.marks[:, 0], features.marks[:, 1])
    rows, phones = tokens.rows(), features.marks[:, 2].repeat(tokens.lengths)
    scaler, random = StandardScaler().fit(features.frames_at(rows[::20])), np.random.default_rng(0)
    mlp = MLPClassifier(settings.network.hidden, random_state=0)
    for _ in range(settings.network.epochs):
        for part in np.array_split(random.permutation(len(rows)), 1 + len(rows) // 20_000):
            frames = scaler.transform(features.frames_at(rows[part]))
            mlp.partial_fit(frames, phones[part], classes=np.unique(phones))
    said, heard = ({phoneme: list[Span]() for phoneme in conf.phonemes} for _ in range(2))
    for path in filter(arctic_slt.is_for_testing, marks):
        shares = mlp.predict_proba(scaler.transform(front_end.extract(_read(path))))
        for phoneme, own in zip(conf.phonemes, uniform_filter1d(shares, 5, 0).T, strict=False):
            spans = (span for span in marks[path] if label_key(span.label) == phoneme)
            said[phoneme] += [span._replace(recording=str(path)) for span in spans]
            for peak in find_peaks(own, 0.05, distance=8, prominence=0.05)[0]:
                edges = front_end.seconds_at(peak), front_end.seconds_at(peak + 1)
                heard[phoneme].append(Span(str(path), *edges, phoneme, own[peak]))
    hits = (Outcome.of(said[phoneme], heard[phoneme], 1, conf.collar).hits for phoneme in said)
    total = sum(map(len, said.values()))
    errors = total - sum(int(np.cumsum(2 * own - 1).max(initial=0)) for own in hits)
    note = "misses plus false alarms"
    yield Row("ARCTIC consonants", "scikit-learn MLP", errors, total, 100 * errors / total, note)
