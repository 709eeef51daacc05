"""From format 2 to 3: how a model reads and prepares raw runs."""

from typing import Any


def from_format_2(content: dict[str, Any]) -> dict[str, Any]:
    """Its peaks were columns of the images, and stay so."""
    axes = content["axes"]
    if not isinstance(axes, dict) or not {"runs", "reference", "encoder"} <= axes.keys():
        return content  # told by the axes, since a user's own DataModule may extend ours
    axes = dict(axes)
    axes["runs"] = dict(axes["runs"])
    axes["peaks"] = {"peaks": axes["runs"].pop("peaks"), "reference": axes.pop("reference")}
    # An encoder with a position embedding ran at its own size, whatever `pixels` said.
    own_size = {"pixels": None} if "pos_embed" in axes["encoder"] else {}
    return content | {"axes": axes, "settings": content["settings"] | own_size}
