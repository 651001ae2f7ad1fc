"""Fixed-size patterns under every criterion: the review's small tasks, ISOLET and vowels."""

from speechmce.config import Settings
from speechmce.patterns import PRESETS, PatternSettings
from speechmce.pipeline.experiment import Experiment, Output
from speechmce.pipeline.report import report
from speechmce.pipeline.stages import tables as data
from speechmce.pipeline.stages.patterns import train_patterns

# Error percentages from section 4.1 of the review, whose mixture and splits are not given.
REVIEW = {
    "mixture-linear-squared": 14.91, "mixture-linear-perceptron": 11.18, "mixture-linear-mce": 9.85,
    "iris-linear-squared": 15.1, "iris-linear-perceptron": 14.0, "iris-linear-mce": 4.0,
    "iris-mlp-squared": 12.3, "iris-mlp-mce": 2.2,
}  # fmt: skip
MODELS = {
    "linear": "A linear classifier",
    "mlp": "A network with a hidden layer",
    "mahalanobis": "The Mahalanobis distance to each class's mean",
    "dmd": "A metric for each class, trained by MCE from a regularised start",
}
CRITERIA = {
    "squared": "squared error",
    "cross-entropy": "cross-entropy",
    "mce": "MCE",
    "polished": "squared error and then MCE",
    "perceptron": "the perceptron rule",
}


class Config(Settings, frozen=True):
    linear: PatternSettings = PRESETS["linear"]
    mlp: PatternSettings = PRESETS["mlp"]
    isolet_mlp: PatternSettings = PRESETS["mlp"]
    dmd: PatternSettings = PRESETS["dmd"]

    def unused(self) -> dict[str, str]:
        unused = super().unused()
        for network in "linear", "mlp", "isolet_mlp":
            unused[f"{network}.criterion"] = "the recipe tries every criterion"
            unused[f"{network}.kind"] = "only a network takes every criterion"
            unused.pop(f"{network}.polish", None)  # One of those criteria uses it.
        return unused


def describe(system: str) -> str:
    model, _, criterion = system.partition("-")
    return (
        f"{MODELS[model]}, trained by {CRITERIA[criterion]}." if criterion else f"{MODELS[model]}."
    )


def tasks(exp: Experiment) -> dict[str, Output]:
    """Each task's data, by the prefix of its systems' names."""
    if exp.synthetic:
        mixture = exp.stage("mixture", data.draw_mixture)
        return {"mixture-": mixture, "iris-": exp.stage("iris", data.list_iris)}
    corpus = exp.corpus("isolet", "tables")
    if exp.corpus_name == "isolet":
        letters = exp.stage("letters", data.list_isolet, corpus)
        return {"": letters, "eset-": exp.stage("eset", data.list_isolet, corpus, "BCDEGPTVZ")}
    deterding = exp.stage("deterding", data.list_deterding, corpus)
    return {"deterding-": deterding, "pb-": exp.stage("pb", data.list_peterson_barney, corpus)}


def run(exp: Experiment, conf: Config) -> None:
    mlp = conf.isolet_mlp if exp.corpus_name == "isolet" else conf.mlp
    other = "mlp" if exp.corpus_name == "isolet" else "isolet_mlp"
    exp.ignores(other, since=f"the corpus is {exp.corpus_name}")
    # The first of each family is the baseline for the rest.
    families = [
        {f"linear-{c}": conf.linear.replace(criterion=c) for c in CRITERIA},
        {f"mlp-{c}": mlp.replace(criterion=c) for c in CRITERIA if c != "perceptron"},
        {"mahalanobis": PRESETS["mahalanobis"], "dmd": conf.dmd},
    ]
    pairs: dict[Output, Output] = {}
    about: dict[str, str] = {}
    for prefix, table in tasks(exp).items():
        for family in families:
            baseline, *others = (
                exp.stage(prefix + name, train_patterns, table, settings)
                for name, settings in family.items()
            )
            about |= {prefix + name: describe(name) for name in family}
            pairs |= dict.fromkeys(others, baseline)
    report(
        exp,
        conf,
        pairs,
        about=about,
        published=REVIEW,
        note="The review gives neither its mixture nor its split of Iris." * exp.synthetic,
        caveat="The mixture is synthetic, and Iris is real. Neither is speech." * exp.synthetic,
    )
