"""Lightning's base classes; or plain stand-ins for them, in a process that only predicts.

Importing Lightning is half of the time that `mslight-predict` takes for one sample, and a saved
model uses none of it. Nothing can be trained in such a process, so only that command asks for it.
"""

from typing import TYPE_CHECKING, Any

import torch

from mslight import startup

if TYPE_CHECKING or not startup.predicts_only:
    from pytorch_lightning import LightningDataModule as LightningDataModule
    from pytorch_lightning import LightningModule as LightningModule

    never_compiled = torch.compiler.disable
else:

    class LightningDataModule:
        trainer = None

    class LightningModule(torch.nn.Module):
        def save_hyperparameters(self, **_: Any) -> None:
            self.hparams = {}  # `Network.load` fills them in

    def never_compiled(function: Any) -> Any:
        return function
