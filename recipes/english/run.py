"""The built-in model `english`: phone HMMs from transcripts, then phone-level MCE."""

from speechmce.config import Positive, Settings
from speechmce.decoding.acoustics import UnitSettings
from speechmce.features import Augmentation, FrontEnd
from speechmce.mce import MCE, Descent
from speechmce.pipeline.experiment import Experiment
from speechmce.pipeline.report import report
from speechmce.pipeline.stages import english, english_scoring, english_search
from speechmce.search.network_training import PhoneNetworkSettings

ABOUT = {
    "hmm": "Phone HMMs, trained by maximum likelihood from a flat start.",
    "hmm-mce": "The same HMMs after MCE among the phones. The built-in model has these.",
}
NOTE = "The errors are in telling which phone a segment is, as `hmm` cuts up the test speech."


class Config(Settings, frozen=True):
    speeds: tuple[Positive, ...] = (1.0,)
    front_end: FrontEnd = FrontEnd(normalise="speaker")
    augmentation: Augmentation = Augmentation(copies=1, speed=0)
    units: UnitSettings = UnitSettings(most_units=1, speaker_adaptive=False)
    criterion: MCE = MCE()
    descent: Descent = Descent()
    network: PhoneNetworkSettings = PhoneNetworkSettings()


def run(exp: Experiment, conf: Config) -> None:
    exp.ignores("augmentation.copies", since="each utterance is heard once")
    corpus = exp.corpus("librispeech")
    others = [] if exp.synthetic else [exp.locate(name) for name in ("an4", "cmudict")]
    data = exp.stage("data", english.prepare, corpus, *others)
    extraction = conf.front_end, conf.speeds, conf.augmentation
    features = exp.stage("features", english.extract_varied, data, *extraction)
    hmm = exp.stage("hmm", english.train_phones, data, features, conf.units)
    training = conf.criterion, conf.descent
    hmm_mce = exp.stage("hmm-mce", english.train_phone_mce, features, hmm, *training)
    exp.stage("alignments", english.align_training_set, data, hmm_mce)
    final, network = hmm_mce, None
    if exp.synthetic:
        exp.ignores("network", since="the demo uses no pretrained encoder")
    else:
        arctic = exp.locate("arctic-slt")
        final = exp.stage("corrected", english.correct_boundaries, arctic, hmm_mce)
        sources = data, hmm_mce, arctic, exp.locate("esc10"), conf.network
        network = exp.stage("phone-network", english_search.train_network, *sources)
    searching = exp.stage("search", english_search.add_search, data, final, network)
    exp.stage("built-in", english.package, searching)

    tests = [exp.stage("test-readers", english_scoring.score_readers, data, hmm, hmm_mce)]
    if not exp.synthetic:
        vowels, systems = exp.locate("hillenbrand"), (hmm, hmm_mce, final)
        tests.append(exp.stage("vowel-edges", english_scoring.score_edges, vowels, *systems))
        tests.append(exp.stage("letter-to-sound", english_scoring.score_guesses, data))
    report(exp, conf, tests, about=ABOUT, note=NOTE)
