"""Simulated cohorts and two quick models, for benchmarks that need hundreds of validations."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from mslight.estimators.ridge import regressions
from mslight.evaluate.results import Results
from mslight.evaluate.roles import Role, Scored
from mslight.targets import Classes


class Population:
    """Patients with correlated features, ten of which carry the class."""

    def __init__(self, rng, effect, classes=2, share=0.5):
        self.rng, self.features = rng, int(rng.choice([30, 200, 1000]))
        self.loadings = rng.normal(0, 0.3, (5, self.features))
        self.means = np.zeros((classes, self.features))
        self.means[1:, :10] = effect * rng.choice([-1, 1], (classes - 1, 10))
        self.shares = np.array([1 - share, share] if classes == 2 else [1 / classes] * classes)
        names = [f"class_{k}" for k in range(classes)]
        self.target = Classes(names, names[1])

    def draw(self, patients, replicates=1):
        """Values (row, feature), labels, and the frame that a study would have."""
        rng = self.rng
        places = (np.arange(patients) + 0.5) / patients
        labels = rng.permutation(np.searchsorted(self.shares.cumsum(), places))
        x = rng.normal(size=(patients, 5)) @ self.loadings + self.means[labels]
        x += rng.normal(size=x.shape)
        who = np.arange(patients).repeat(replicates)
        x = x[who] + rng.normal(0, 0.4, (len(who), self.features))
        frame = pd.DataFrame(
            {"sample": np.arange(len(who)).astype(str), "patient": who.astype(str)}
        )
        names = np.array(self.target.names)[labels[who]]
        return x.astype("f4"), labels[who], frame.assign(group=who, label=names, batch="", split="")


def fit(x, labels, power):
    """A ridge regression that leans on effect sizes to that power. It gives probabilities."""
    mean, spread = x.mean(axis=0), x.std(axis=0)
    z, classes = (x - mean) / spread, labels.max() + 1
    effect, wanted = Classes.effect_sizes(z, labels), Classes.linear(labels)
    (ridge,) = regressions(z, effect, wanted, Classes.weights(labels), [power])
    return lambda new: softmax(
        4 * ridge((new - mean) / spread)[:, 2 * classes : 3 * classes], axis=1
    )


def validate(x, labels, frame, target, scheme, powers, **fields):
    """The results of models, by name, and each one's fitted folds."""
    parts, fitted = [], {name: [] for name in powers}
    for fold in scheme.split(frame, 0).folds:
        for name, power in powers.items():
            fitted[name].append(model := fit(x[fold.train], labels[fold.train], power))
            who = frame.loc[fold.test, ["sample", "patient", "label"]].reset_index(drop=True)
            calls = who.join(target.calls(model(x[fold.test])))
            parts.append(calls.assign(model=name, repeat=fold.repeat, fold=fold.number))
    models = [Scored(name, Role.NETWORK if name == "network" else Role.BASELINE) for name in powers]
    return Results(pd.concat(parts), frame, target, models, "network", **fields), fitted
