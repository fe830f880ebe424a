import pytest
import torch

from harness.models.local import int8

pytestmark = pytest.mark.skipif(not int8.available(), reason="needs oneDNN on an x86 processor")


@pytest.mark.parametrize("width", [256, 96, 7])
def test_the_product_is_near_the_exact_one_in_spite_of_a_huge_state(width):
    torch.manual_seed(0)
    layer, states = torch.nn.Linear(width, 80), torch.randn(2, 9, width)
    states[..., 3] *= 30
    with torch.inference_mode():
        exact, near = layer(states), int8.Int8Linear(layer.weight, layer.bias)(states)
    assert 0 < (near - exact).norm() / exact.norm() < 0.02


def test_a_token_does_not_depend_on_its_neighbours():
    torch.manual_seed(0)
    layer, states = int8.Int8Linear(torch.randn(64, 128) / 16), torch.randn(5, 128)
    states[1] *= 1000
    states[2] = 0
    with torch.inference_mode():
        torch.testing.assert_close(layer(states), torch.cat([layer(row[None]) for row in states]), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("inputs", "outputs"), [(96, 128), (40, 24)])
def test_the_gradient_is_near_the_exact_one_in_spite_of_a_huge_value(inputs, outputs):
    torch.manual_seed(0)
    layer, states = torch.nn.Linear(inputs, outputs), torch.randn(2, 5, inputs, requires_grad=True)
    above = torch.randn(2, 5, outputs)
    above[..., 0] *= 50
    both = (layer, int8.Int8Linear(layer.weight, layer.bias))
    exact, near = (torch.autograd.grad(each(states), states, above)[0] for each in both)
    assert 0 < (near - exact).norm() / exact.norm() < 0.05
