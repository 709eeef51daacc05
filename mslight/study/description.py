"""The report's methods, written from what was run."""

from importlib.metadata import version
from typing import TYPE_CHECKING

from mslight.study.about import About
from mslight.targets import Target

if TYPE_CHECKING:  # prediction does without Lightning, which this imports
    from mslight.study.recipe import Importance, Recipe

_UNIT = "A patient's samples of one outcome were scored as one, their predictions averaged."
_INTERVALS = "Intervals come from each patient's influence on the score (DeLong)"


def describe_methods(
    recipe: "Recipe", preparation: str, model: str, validation: str, baselines: list[str]
) -> str:
    sentences = [
        preparation,
        f"The network was {model}.",
        f"It was evaluated by {validation}, with each patient on one side of every split, and "
        "with preprocessing fitted to the training part only.",
    ]
    if baselines:
        sentences.append(
            f"Baselines ({', '.join(baselines)}) used the same splits; those with settings were "
            "tuned in inner folds grouped by patient."
        )
    sentences += [
        f"{_UNIT} {_INTERVALS}, widened for folds that share training patients (Nadeau and "
        "Bengio). The headline is the mean over test folds.",
        f"The saved model ({recipe.save}) was fitted to the whole cohort as to a training part.",
        f"The analysis used mslight {version('mslight')} with seed {recipe.seed}.",
    ]
    return " ".join(sentences)


def describe_external(about: About, recalibrated_here: bool) -> str:
    applied = (
        f"A saved mslight {about.mslight} model ({about.name}) was applied with the preprocessing "
        "of its training run"
    )
    if recalibrated_here:
        fitted = (
            ". Its scores were shifted, and with enough patients stretched, to fit these samples. "
            "Each patient was scored by an adjustment made without them."
        )
    elif about.recalibrated_on:
        fitted = (
            f", as recalibrated on {about.recalibrated_on} earlier patients; nothing was fitted to "
            "these samples."
        )
    else:
        fitted = "; nothing was fitted to these samples."
    return f"{applied}{fitted} {_UNIT} {_INTERVALS}."


def describe_importance(importance: "Importance", target: Target) -> str:
    samples = "held-out" if importance.held_out else "training"
    output = "log-odds" if len(target.predicted) > 1 else "prediction"
    if importance.method == "sensitivity":
        return f"how steeply the feature moves the network's {output}, in {samples} samples"
    return (
        f"how far the feature moves the network's {output} towards the truth in {samples} "
        "samples (integrated gradients)"
    )
