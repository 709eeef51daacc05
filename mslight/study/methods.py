"""The report's methods, written from what was run."""

from importlib.metadata import version

from mslight.datamodules.base import CohortDataModule
from mslight.study.folds import choose_baselines
from mslight.study.recipe import Recipe

SCORING = (
    "A patient's samples of one label were scored as one, their probabilities averaged. "
    "Intervals are Wilson's, from each patient's influence on the score (DeLong), widened for "
    "folds that share training patients (Nadeau and Bengio)."
)


def describe_methods(recipe: Recipe, data: CohortDataModule, network: str) -> str:
    options = recipe.model.keywords
    optimizer = {"adam": "AdamW", "sgd": "SGD with momentum"}[options.get("optimizer", "adam")]
    rate = f" at a learning rate of {options['lr']:g}" if "lr" in options else ""
    stopping = (
        f", stopping early on {recipe.val_size:.0%} of the training patients"
        if recipe.patience is not None and recipe.val_size
        else ""
    )
    kinds = "linear and radial-basis" if options.get("direct") == "kernel" else "linear"
    direct = (
        f"Its output was added, through a gate set on validation patients, to a direct path of "
        f"{kinds} ridge regressions on the values, weighted and calibrated in inner folds."
    )
    baselines = ", ".join(choose_baselines(data, recipe.baselines))
    sentences = [
        data.describe(),
        f"The network was {network}. It was trained with a class-balanced loss and {optimizer}"
        f"{rate}, for up to {recipe.trainer.get('max_epochs')} epochs{stopping}.",
        direct if options.get("direct") else "",
        f"It was evaluated by {recipe.cv.describe()}, with each patient on one side of every "
        "split, and with preprocessing fitted to the training part only.",
        f"Baselines ({baselines}) used the same splits; those with settings were tuned in "
        "inner folds grouped by patient." if baselines else "",
        f"{SCORING} The AUC is the mean over test folds.",
        f"The saved model ({recipe.save}) was fitted in the same way to the whole cohort.",
        f"The analysis used mslight {version('mslight')} with seed {recipe.seed}.",
    ]  # fmt: skip
    return " ".join(filter(None, sentences))


def describe_importance(recipe: Recipe) -> str:
    samples = "held-out" if recipe.importance["held_out"] else "training"
    if recipe.importance["method"] == "sensitivity":
        return f"how steeply the network's log-odds change with the feature, in {samples} samples"
    return (
        f"how far the feature moves the network's log-odds towards the true class in {samples} "
        "samples (integrated gradients)"
    )
