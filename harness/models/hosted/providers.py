"""Whose an address is, and so which credentials may go there unasked."""

import os
import re
from urllib.parse import urlsplit

# The hosts of each provider, by the variable that holds its key.
_HOSTS = {
    "OPENAI_API_KEY": r"([a-z]+\.)?api\.openai\.com",
    "ANTHROPIC_API_KEY": r"api\.anthropic\.com",
    "GEMINI_API_KEY": r"generativelanguage\.googleapis\.com",
    "AZURE_OPENAI_API_KEY": r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)",
}
# The variables in which each SDK takes an address, by the variable of the key that it sends there.
_ADDRESSES = {
    "openai": {"OPENAI_API_KEY": "OPENAI_BASE_URL", "AZURE_OPENAI_API_KEY": "AZURE_OPENAI_ENDPOINT"},
    "anthropic": {"ANTHROPIC_API_KEY": "ANTHROPIC_BASE_URL"},
}


def key_variables(sdk: str, endpoint: str) -> list[str]:
    """The variables whose keys belong to this address. The provider's own comes first."""
    address = urlsplit(endpoint)
    host = address.hostname if address.scheme == "https" else None
    return [
        *(key for key, hosts in _HOSTS.items() if re.fullmatch(hosts, host or "")),
        *(key for key, variable in _ADDRESSES[sdk].items() if _is_within(endpoint, os.environ.get(variable, ""))),
    ]


def sdk_headers(sdk: str) -> dict[str, str]:
    """The headers in the SDK's variable, which it would send to any address."""
    lines = os.environ.get(f"{sdk.upper()}_CUSTOM_HEADERS", "").split("\n")
    return {name.strip(): value.strip() for name, colon, value in (line.partition(":") for line in lines) if colon}


def _is_within(endpoint: str, base: str) -> bool:
    """The path counts too, since a gateway may give each of its customers one."""
    base = base.strip().rstrip("/").removesuffix("/v1")
    return bool(base) and f"{endpoint}/".startswith(f"{base}/")
