"""Figures for predicted values and risks."""

import numpy as np
import pandas as pd

from mslight.evaluate.outcomes import kaplan_meier
from mslight.evaluate.results import Results
from mslight.figure import GREY, LINES, Picture, colour, subplots

FEWEST_FOR_THIRDS = 60  # patients


def predicted(results: Results) -> Picture:
    numbers = results.leading.frame[["patient", "predicted", "value"]]
    figure, axis = subplots(size=(4.4, 4))
    axis.scatter(numbers["predicted"], numbers["value"], s=14, color=colour(0), alpha=0.6)
    axis.axline((numbers["value"].mean(),) * 2, slope=1, linestyle=":", color=GREY)
    axis.set(xlabel="Predicted", ylabel="Measured")
    caption = "Each held-out patient's value against its prediction. The line is agreement."
    return Picture("predicted", caption, figure, numbers)


def errors(results: Results) -> Picture:
    frame = results.leading.frame
    numbers = frame[["patient", "predicted"]].assign(error=frame["value"] - frame["predicted"])
    figure, axis = subplots(size=(4.4, 4))
    axis.scatter(numbers["predicted"], numbers["error"], s=14, color=colour(0), alpha=0.6)
    for level in (0, *numbers["error"].quantile([0.025, 0.975])):
        axis.axhline(level, linestyle="--" if level else ":", color=GREY)
    axis.set(xlabel="Predicted", ylabel="Measured minus predicted")
    return Picture("errors", "Errors. 95% of them lie between the dashed lines.", figure, numbers)


def survival(results: Results) -> Picture:
    frame = results.leading.frame.query("repeat == 0")
    names = ["Low", "Middle", "High"] if len(frame) >= FEWEST_FOR_THIRDS else ["Low", "High"]
    # Each fold's model has a scale of its own, so patients are ranked within their fold.
    place = frame.groupby("fold")["risk"].transform(lambda r: (r.rank() - 0.5) / len(r))
    figure, axis = subplots(size=(4.4, 4))
    curves = []
    for index, rows in frame.groupby((place * len(names)).astype(int)):
        time, free, at_risk = kaplan_meier(rows[["time", "event"]].to_numpy(float))
        label = f"{names[index]} risk ({len(rows)}, {rows['event'].sum():.0f} events)"
        axis.step(time, free, LINES[index], where="post", color=colour(index), label=label)
        censored = rows["time"][rows["event"] == 0]
        axis.plot(censored, np.interp(censored, time, free), "|", color=colour(index))
        columns = {"risk": names[index], "time": time, "event_free": free, "at_risk": at_risk}
        curves.append(pd.DataFrame(columns))
    axis.set(xlabel="Time", ylabel="Share without the event", ylim=(-0.02, 1.02))
    axis.legend(fontsize=8, frameon=False)
    caption = "Kaplan-Meier curves of patients grouped by held-out risk. Ticks mark censoring."
    return Picture("kaplan_meier", caption, figure, pd.concat(curves))
