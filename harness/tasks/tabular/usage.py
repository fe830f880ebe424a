"""task=usage: prompts, or a log of prompts and replies, with no right answers. The judge checks the replies."""

from dataclasses import dataclass, replace

from harness.data.columns import Columns
from harness.data.tables import Record, Table
from harness.records import CHAT, Dataset, Episode, Form, Item, Measure, Status, Verdict
from harness.tasks.tabular.task import TabularTask

AVOIDED, MISUSED = Measure("avoided_name", lower_is_better=True), Measure("misuse", lower_is_better=True)


@dataclass(kw_only=True)
class Usage(TabularTask):
    form = Form.OPEN
    kind = "qa"
    shares_items = True
    measures = (Measure("clean"), AVOIDED, MISUSED)

    def with_answers(self, columns: Columns, rows: list[tuple[Record, Item]], dataset: Dataset) -> list[Item]:
        """Each prompt counts as a chat, so that it is sent as it is written."""
        return [replace(item, gold=["no fault"], fields={CHAT: [], **item.fields}) for _, item in rows]

    def values(self, item: Item, episode: Episode, verdict: Verdict) -> dict[str, float]:
        if verdict.status is Status.OK and "faults" not in verdict.details:  # another judge has looked for none
            return {}
        faults = verdict.details.get("faults", {})  # by the kinds that were looked for
        return super().values(item, episode, verdict) | {kind: float(bool(found)) for kind, found in faults.items()}

    def _columns(self, table: Table) -> Columns:
        """A logged chat ends with the reply, which is moved to a column of its own."""
        for record in table.records if self.recorded else ():
            chat = record.fields.get("messages")
            if isinstance(chat, list) and chat and isinstance(chat[-1], dict) and chat[-1].get("role") == "assistant":
                reply = chat.pop().get("content")
                parts = reply if isinstance(reply, list) else [reply]
                texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
                record.fields["reply"] = "\n".join(text for text in texts if isinstance(text, str)) or None
                table.columns += ["reply"] * ("reply" not in table.columns)
        columns = super()._columns(table)
        if self.recorded and not columns.optional("prediction") and (answer := columns.optional("answer")):
            return Columns(table, {**columns.mapped, "prediction": answer}, columns.setting)  # a log has no gold
        return columns
