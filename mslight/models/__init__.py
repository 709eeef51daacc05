"""LightningModules: each ties a network to a loss, and says how it starts and is augmented."""

from mslight.lazy import exports

__getattr__, __dir__, __all__ = exports(
    __name__,
    Classifier="base",
    MLP="mlp",
    IndependentMLP="mlp",
    Ensemble="ensemble",
    SpectrumNet="spectrum",
    BarcodeNet="alexnet",
    BarcodeEnsemble="barcode",
    EncoderHead="encoder_head",
    SwathEnsemble="swath",
    MNet="mnet",
    LightMNet="mnet",
    AttentionNet="attention",
    Objective="objectives",
)
