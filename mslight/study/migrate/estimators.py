"""From format 2 to 3: the estimators, which now name their own files."""

from typing import Any

Content = dict[str, Any]


def from_format_2(estimator: Content) -> Content:
    kind, saved = estimator["class"], dict(estimator["saved"])
    if kind == "Stack":
        saved["members"] = {name: from_format_2(each) for name, each in saved["members"].items()}
    elif kind == "Network":
        saved["file"] = "network.safetensors"
    elif kind == "Boosted":
        saved["files"] = [f"trees_{number}.json" for number in range(len(saved["columns"]))]
    elif kind == "Tuned":
        saved["balanced"] = True
    return {"class": kind, "saved": saved}
