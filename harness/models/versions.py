"""A provider may put another model behind a name. Replies name their version, and one score rests on one."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from harness.records import SERVED_BY, Reply, Status
from harness.report import warning

ASK_AFRESH = "Add resume=false to ask everything afresh. The stored replies are kept."


def version_of(reply: Reply | None) -> str:
    return str(reply.details.get(SERVED_BY, "")) if reply else ""


def mixed(role: str, versions: Iterable[str]) -> str:
    return (
        f"The {role}'s replies come from different versions ({', '.join(sorted(versions))}), "
        f"and a result that mixes them would describe neither.\n{ASK_AFRESH}\n"
        f"If these are names for one model, as behind some gateways, set {role}.one_version=false."
    )


def mixed_in(records: Iterable[Mapping[str, Mapping[str, Any]]], config: Mapping[str, Any]) -> str:
    """The message if these runs' `models`, which are to make one result, name several versions for a role."""
    versions: dict[str, set[str]] = {}
    for models in records:
        for role, record in models.items():
            versions.setdefault(role, set()).update(record.get(SERVED_BY, ()))
    strict = (role for role in versions if isinstance(config.get(role), dict) and config[role].get("one_version", True))
    return next((mixed(role, versions[role]) for role in strict if len(versions[role]) > 1), "")


class Versions:
    """Of the replies that one model has given to a run, from the store or not."""

    def __init__(self) -> None:
        self.strict = False  # for the models behind a score
        self._replies: Counter[str] = Counter()

    @property
    def named(self) -> list[str]:
        return sorted(filter(None, self._replies))

    def admits(self, reply: Reply) -> bool:
        if reply.status is not Status.ERROR and (reply.input_tokens is not None or reply.text or version_of(reply)):
            self._replies[version_of(reply)] += 1
        return not self.strict or len(self.named) < 2

    def note(self, role: str, latest: str) -> str:
        """`latest` is the version of the model's newest stored reply."""
        named = ", ".join(self.named)
        if len(self.named) > 1:
            return warning(f"the {role}'s replies come from different versions: {named}.")
        if named and latest not in ("", named):
            since = f"it has since answered as {latest}"
            return warning(f"the {role}'s stored replies are from {named}, and {since}. {ASK_AFRESH}")
        if named and self._replies[""]:
            return f"Some stored replies of the {role} name no version, and the others name {named}. See {role}.verify."
        return ""
