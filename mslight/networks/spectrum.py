"""A convolutional network along a spectrum."""

from torch import Tensor, nn

STRIDE = 4  # of each block


class SpectrumCNN(nn.Module):
    """(row, bin) to (row, output). `SpectrumNet` explains the arguments.

    Nothing is pooled over the whole spectrum, since a peak's position says which it is.
    """

    def __init__(
        self, bins: int, outputs: int, channels: list[int], kernel: int, dropout: float
    ) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, width in zip([1, *channels], channels, strict=False):
            pool = nn.AvgPool1d(STRIDE, ceil_mode=True)
            layers += [nn.Conv1d(inputs, width, kernel, padding="same"), nn.GELU(), pool]
            bins = -(-bins // STRIDE)
        self.blocks = nn.Sequential(*layers, nn.Flatten(), nn.Dropout(dropout))
        self.last = nn.Linear(bins * channels[-1], outputs)
        nn.init.zeros_(self.last.weight)

    def forward(self, spectra: Tensor) -> Tensor:
        features = self.blocks(spectra[:, None])
        # Keeps one learning rate right for 500 bins and for 6,000.
        return self.last(features * min(1, 8 * features.shape[1] ** -0.5))
