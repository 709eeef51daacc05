"""From format 2 to 3: how a model reads and prepares raw runs."""

from typing import Any


def from_format_2(content: dict[str, Any]) -> dict[str, Any]:
    return content
