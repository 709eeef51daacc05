"""The trained part of a SWATH classifier: a head on the frozen encoder's vectors."""

from typing import Any

from pydantic import PositiveInt

from mslight.models.base import Classifier
from mslight.networks.vectors import VectorHead


class EncoderHead(Classifier):
    """Takes (row, channel, width).

    Args:
        hidden: The units of a layer that all channels share. Without it the head is linear.
        dropout: On the vectors.
        options: Those of `Classifier`.
    """

    def __init__(
        self, hidden: PositiveInt | None = None, dropout: float = 0.0, **options: Any
    ) -> None:
        super().__init__(**options)
        channels, width = self.input_shape
        self.hidden = hidden
        self.network = VectorHead(channels, width, self.n_classes, hidden, dropout)

    def describe(self) -> str:
        shared = f"a head with {self.hidden} hidden units shared by all channels"
        return f"{shared if self.hidden else 'a linear head'} on the encoder's vectors"
