"""The report's methods, written from what was run."""

from importlib.metadata import version

from mslight.study.recipe import Importance, Recipe
from mslight.targets import Target

SCORING = (
    "A patient's samples of one outcome were scored as one, their predictions averaged. "
    "Intervals come from each patient's influence on the score (DeLong), widened for "
    "folds that share training patients (Nadeau and Bengio)."
)


def describe_methods(
    recipe: Recipe, preparation: str, model: str, validation: str, baselines: list[str]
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
        f"{SCORING} The headline is the mean over test folds.",
        f"The saved model ({recipe.save}) was fitted to the whole cohort as to a training part.",
        f"The analysis used mslight {version('mslight')} with seed {recipe.seed}.",
    ]
    return " ".join(sentences)


def describe_importance(importance: Importance, target: Target) -> str:
    samples = "held-out" if importance.held_out else "training"
    output = "log-odds" if len(target.predicted) > 1 else "prediction"
    if importance.method == "sensitivity":
        return f"how steeply the feature moves the network's {output}, in {samples} samples"
    return (
        f"how far the feature moves the network's {output} towards the truth in {samples} "
        "samples (integrated gradients)"
    )
