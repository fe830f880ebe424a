import numpy as np
import pytest

from harness.errors import UserError
from harness.models import embeddings
from tests.web_site import Page, Site, word_counts


@pytest.fixture
def site(monkeypatch):
    with Site() as site:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{site.url}/v1")
        yield site


def test_hosted_vectors_are_units_in_order_and_paid_for_once(ctx, site):
    vectors = ctx.embed("openai:small", ["a b", " ", "c c d", "a b"])
    expected = [word_counts("a b") / 2**0.5, np.zeros(256), word_counts("c c d") / 5**0.5, word_counts("a b") / 2**0.5]
    assert np.allclose(vectors, expected)
    assert np.array_equal(ctx.embed("openai:small", ["new \ud83e", "a b"])[1], vectors[0])
    ctx.embed("openai:large", ["a b"])
    assert [visit.body["input"] for visit in site.visits] == [["a b", "c c d"], ["new \\ud83e"], ["a b"]]


def test_a_failure_keeps_the_vectors_so_far(ctx, site, monkeypatch):
    monkeypatch.setattr(embeddings, "TEXTS_PER_CALL", 1)
    refusal = Page({"error": {"message": "beyond the context length"}}, 400)
    site.pages["/v1/embeddings"] = lambda visit: refusal if visit.body["input"] == ["b"] else site.embeddings(visit)
    with pytest.raises(UserError, match="context length"):
        ctx.embed("openai:small", ["a", "b"])
    site.pages["/v1/embeddings"], site.visits = lambda _: Page({"data": [{"index": 0, "embedding": [2] * 256}]}), []
    assert np.allclose(ctx.embed("openai:small", ["a", "b"]), [word_counts("a"), np.full(256, 1 / 16)])
    assert len(site.visits) == 1
