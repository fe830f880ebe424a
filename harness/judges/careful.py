"""The default judge of choice and true/false items."""

from harness.data.judgments import sounds_unsure
from harness.judges.cues import answer_text
from harness.judges.options import read_choice
from harness.judges.truth import read_truth
from harness.parts import Judge
from harness.records import Episode, Form, Item, Status, Verdict


class CarefulJudge(Judge):
    forms = frozenset({Form.CHOICE, Form.TRUTH})

    async def judge(self, item: Item, episode: Episode) -> Verdict:
        answer = self.read(item, episode)
        if answer is not None:
            return Verdict(correct=answer == item.gold, answer=answer)
        abstained = episode.may_abstain and sounds_unsure(answer_text(episode.reply.text))
        return Verdict(correct=False, status=Status.ABSTAINED if abstained else Status.UNPARSED)

    def read(self, item: Item, episode: Episode) -> str | bool | None:
        if item.form is Form.TRUTH:
            return read_truth(episode.reply.text, episode.labels, item.question)
        return read_choice(episode.reply.text, item.labels, item.options, item.question)
