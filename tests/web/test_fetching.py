import asyncio
import gzip
import time
from functools import partial
from ipaddress import ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.web.client import Client, FetchError, may_connect, page_text
from tests.web_site import Page, Site, moved

OWN = partial(may_connect, allowed=[ip_network("127.0.0.1")])


def fetched(url, **limits):
    async def fetch():
        async with Client(**{"timeout": 30, "max_bytes": 100_000} | limits) as client:
            return await page_text(client, url)

    return asyncio.run(fetch())


def test_the_address_rule():
    """On strings alone: nothing is looked up or connected to."""
    private = (
        "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.1.1 172.16.0.1 192.0.0.100 192.168.1.1 198.18.0.1 224.0.0.1 "
        "255.255.255.255 :: ::1 ::10.0.0.1 fe80::1%eth0 fec0::1 fd00::1 ff02::1 64:ff9b:1::1 2001::1 localhost 127.1"
    )
    assert not list(filter(may_connect, private.split()))
    assert all(map(may_connect, ["93.184.216.34", "172.32.0.1", "2606:2800:220:1::1"]))
    intranet = [ip_network("10.0.0.0/8")]
    assert may_connect("10.1.2.3", intranet)
    assert not may_connect("192.168.1.1", intranet)


@given(st.ip_addresses(v=4))
def test_an_address_inside_ipv6_is_judged_as_itself(address):
    high, low = divmod(int(address), 2**16)
    wrapped = (f"::ffff:{address}", f"64:ff9b::{address}", f"2002:{high:x}:{low:x}::1")
    assert set(map(may_connect, wrapped)) == {may_connect(str(address))}


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_private_address_is_refused_before_anything_is_sent(host):
    with Site({"/": Page("secret")}) as site, pytest.raises(FetchError, match="private"):
        fetched(f"http://{host}:{site.port}/")
    assert not site.visits


def test_a_redirect_cannot_leave_the_allowed_networks():
    try:
        inner = Site({"/": Page("secret")}, host="127.0.0.2")
    except OSError:
        pytest.skip("this system has one loopback address")
    with inner, Site({"/": moved(inner.url)}) as site, pytest.raises(FetchError, match="private"):
        fetched(site.url, permits=OWN)
    assert site.visits
    assert not inner.visits


def test_a_page_becomes_its_visible_text():
    html = "<style>p {}</style><script>var x</script><p>It is <b>not</b> a teapot &amp; never was.</p><p>Next</p>"
    chinese = "<meta charset=gb2312><p>内卷是指没有意义的过度竞争。</p>".encode("gb2312")
    pages = {
        "/old": moved("new"),
        "/new": Page(html),
        "/zh": Page(chinese, headers={"Content-Type": "text/html"}),
        "/plain": Page("a <b> é".encode("latin-1"), headers={"Content-Type": "text/plain; charset=latin-1"}),
        "/blank": Page(""),
    }
    with Site(pages) as site:
        texts = [fetched(site.url + path, permits=OWN) for path in ("/old", "/zh", "/plain", "/blank")]
    assert texts == ["It is not a teapot & never was.\n\nNext", "内卷是指没有意义的过度竞争。", "a <b> é", ""]


def trickle():
    while True:
        yield b"a"
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("page", "limits", "cause"),
    [
        (Page("a" * 100_001), {}, "more than 100,000 bytes"),
        (Page(gzip.compress(b"a" * 10**7), headers={"Content-Encoding": "gzip"}), {}, "more than 100,000 bytes"),
        (Page(trickle()), {"timeout": 0.2}, "within 0.2 s"),
        (moved("/"), {}, "more than 5 redirects"),
        (lambda visit: moved(f"ws://{visit.headers['Host']}/"), {}, "not an http"),
        (Page("cut", headers={"Content-Length": "10"}), {}, "broken"),
        (Page("<div>" * 300 + "deep"), {}, "nested"),
        (Page("gone", 404), {}, "HTTP 404"),
        (Page("x", headers={"Content-Type": "image/png"}), {}, "image/png"),
    ],
)
def test_a_failed_fetch_names_its_cause(page, limits, cause):
    with Site({"/": page}) as site, pytest.raises(FetchError, match=cause):
        fetched(site.url, permits=OWN, **limits)
