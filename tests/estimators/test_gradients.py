import torch
from captum.attr import IntegratedGradients, Saliency

from mslight.estimators.gradients import STEPS, gradients, integrated_gradients


def test_attributions_are_captums():
    torch.manual_seed(0)
    inputs, outputs = (torch.randn(5, 2, 3), torch.randn(5, 4)), torch.tensor([0, 2, 1, 1, 0])
    weights, origins = torch.randn(10, 3), (torch.randn(1, 2, 3), 0)

    def forward(x, extra):
        return torch.tanh(torch.cat([x.flatten(1), extra], dim=1) @ weights)

    found = integrated_gradients(forward, inputs, origins, outputs)
    expected = IntegratedGradients(forward).attribute(inputs, origins, outputs, n_steps=STEPS)
    torch.testing.assert_close(found, expected, check_dtype=False, atol=1e-6, rtol=1e-5)
    expected = Saliency(forward).attribute(inputs, outputs, abs=False)
    torch.testing.assert_close(gradients(forward, inputs, outputs), expected)
