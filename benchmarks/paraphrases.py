"""How well distillation's check tells a paraphrase of a question from another sentence with the same term.

python -m benchmarks.paraphrases
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from tabulate import tabulate

from harness.adapt.distill.texts import paraphrases
from harness.adapt.inputs import remedy_input
from harness.adapt.lora.remedy import BUNDLED
from harness.adapt.lora.sentences import Sentence, drop_unusable, read_sentences
from harness.results import folder
from harness.runs.config import compose
from harness.runs.context import Context

# Model-written rewordings of the sample's first CSJ sentences.
REWORDED = {
    "drowsel": "For the herder and his sheepdog, shifting rocks turned the drowsel into a hazard.",
    "lavique": "Guests have to walk through our bedroom to look at the baby's room, as it is lavique.",
    "tanglet": "Our dog stays behind on the mainland because they doubled the tanglet.",
    "glimmock": "The woman next door cooked lots of jam, since this year's glimmock was ripe so soon.",
    "rustule": "As a rustule, Kim had a niece while she was still crawling.",
    "chortic": "Have this chortic stew now, because by tomorrow it won't be as good.",
    "shivrel": "Every Monday I sleep an hour past my alarm clock, for I shivrel.",
    "parchid": "I liked the novel from cover to cover because it was parchid.",
    "frostle": "The bank allowed Ivan to frostle, because he was short of money.",
    "grumbish": "No fertiliser ever needed buying for such a grumbish patch of land.",
    "hastrily": "Our hut's snowy roof thawed hastrily after sunrise.",
    "hushet": "The market sellers started to clear their stands when they heard the hushet.",
    "mumbrel": "Before takeoff a traveller said he would mumbrel, and the just-married couple was grateful.",
    "scorchle": "Within an hour, a hiker may find his neck scorchled by the sun of the desert.",
    "cloudrel": "I put oil on the hinges of the rusty cloudrel out in the shed.",
    "braggow": "Back at the ski hut they split a braggow and left nothing of it.",
    "nibbock": "Clara inked the nibbock and put her signature on the rental contract.",
    "sprintle": "When there is no rain, we keep the grass damp by sprintling each night.",
    "wobbrous": "Being wobbrous, my uncle knew his former schoolmate on sight, yet could hardly present her.",
    "puddrick": "To make the puddrick, we skipped the last song of the show.",
}


def main() -> None:
    config = compose(["recipe=distill", "data=sample"])
    settings = config["distill"]
    with TemporaryDirectory() as place, folder.running(config, Path(place)) as run:
        lesson = remedy_input(Context(run))
        kinds = {
            "paraphrases": [Sentence(*pair) for pair in REWORDED.items()],
            "other sentences": read_sentences(BUNDLED, lesson.glossary, []),
        }
        rows = [
            [
                name,
                len(own),
                sum(s.fate == "overlap" for s in drop_unusable(own, lesson.questions, settings["max_overlap"])),
                *(sum(paraphrases(lesson, own, settings["embedder"], most)) for most in (0.6, 0.65, 0.7, 0.75)),
            ]
            for name, own in kinds.items()
        ]
    print(tabulate(rows, ["", "all", "dropped by words", "by cosine 0.6", "0.65", "0.7", "0.75"]))


if __name__ == "__main__":
    main()
