"""The one error that users are meant to see."""

from collections.abc import Collection, Iterable

TERMINATED = 143  # the exit status after SIGTERM, as shells and SLURM expect it


class InputError(ValueError):
    """Bad input. The message names the file, the place, the cause and the remedy."""


def listing(names: Iterable[object], most: int = 10) -> str:
    """Names for a message, cut short: `a, b and 3 more`."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(lead: str, items: Collection[object]) -> list[str]:
    """A note that counts and names the items; none if there are none."""
    return [f"{lead} ({len(items)}): {listing(items)}."] if len(items) else []


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
