import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from harness.data import published
from harness.errors import UserError

CONTENT, NAME = b'{"term": "florp"}\n', "demo/terms.jsonl"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The file behind NAME's address."""
    (file := tmp_path / "terms.jsonl").write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/terms.jsonl"
        source = published.Source(len(CONTENT), hashlib.sha256(CONTENT).hexdigest(), url)
        monkeypatch.setattr(published, "sources", lambda: {NAME: source})
        monkeypatch.setenv("HARNESS_DATA", str(tmp_path / "mirror"))
        yield file
        server.shutdown()


def test_a_file_is_downloaded_once_and_again_if_damaged(served):
    published.fetch(NAME).write_bytes(b"damaged")
    assert published.fetch(NAME).read_bytes() == CONTENT
    served.unlink()
    assert published.fetch(NAME).read_bytes() == CONTENT


def test_a_wrong_download_is_not_kept(served, home):
    served.write_bytes(b"<html>Log in to this network</html>")
    with pytest.raises(UserError, match="SHA-256 differs"):
        published.fetch(NAME)
    assert not home.exists()


def test_a_failed_download_names_the_ways_out(served):
    served.unlink()
    with pytest.raises(published.Unreachable, match=r"(?s)127\.0\.0\.1.*HARNESS_DATA.*data=sample"):
        published.fetch(NAME)


def test_the_mirror_comes_first_and_is_checked(served, tmp_path):
    (mirrored := tmp_path / "mirror" / NAME).parent.mkdir(parents=True)
    mirrored.write_bytes(CONTENT)
    assert published.fetch(NAME) == mirrored
    mirrored.write_bytes(CONTENT.upper())
    with pytest.raises(UserError, match="not the published file"):
        published.fetch(NAME)
