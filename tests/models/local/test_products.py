import pytest
import torch

from harness.models.local import products


@pytest.fixture
def layers():
    torch.manual_seed(0)
    plain, fast = torch.nn.Linear(256, 5000), torch.nn.Linear(256, 5000)
    fast.load_state_dict(plain.state_dict())
    products.speed_up(fast)
    assert type(fast) is products.FastLinear
    return plain, fast


@pytest.mark.parametrize("onednn_wins", [True, False])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (3, 7)])
def test_every_product_gives_torchs_result(layers, monkeypatch, onednn_wins, dtype, tolerance, shape):
    monkeypatch.setattr(products, "_chosen", {})
    monkeypatch.setattr(products, "_seconds", lambda own, *_: 1 + ((own is products.through_onednn) != onednn_wins))
    monkeypatch.setattr(products, "has_bfloat16", lambda: False)
    states = torch.randn(*shape, 512)[..., ::2].to(dtype)
    plain, fast = (layer.to(dtype) for layer in layers)
    with torch.inference_mode():
        torch.testing.assert_close(fast(states), plain(states), atol=tolerance, rtol=0)
    assert all((own is products.through_onednn) == onednn_wins for own in products._chosen.values())


def test_training_and_editing_get_torchs_own_product_and_its_gradient(layers):
    states = torch.randn(40, 256)
    for layer in layers:
        layer(states).square().sum().backward()
    assert torch.equal(*(layer.weight.grad for layer in layers))


def test_widened_weights_pass_on_the_gradient_of_float32(layers, monkeypatch):
    monkeypatch.setattr(products, "has_bfloat16", lambda: False)
    plain, fast = layers[0].bfloat16().float(), layers[1].bfloat16()
    states, above = torch.randn(2, 3, 256).bfloat16().requires_grad_(), torch.randn(2, 3, 5000).bfloat16()
    output = fast(states)
    assert "Widened" in output.grad_fn.name()
    expected = torch.autograd.grad(plain(states.float()), states, above.float())
    torch.testing.assert_close(torch.autograd.grad(output, states, above), expected)
