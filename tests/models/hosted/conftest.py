import pytest

from harness.models.hosted import retry


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_BACKOFF", 0.002)


@pytest.fixture(params=["openai", "anthropic"])
def protocol(request):
    return request.param
