"""A scripted generator for recipe=build, which at times answers badly. It keeps no state: a prompt has one reply.

    with Loopback(Generator()) as server:
        cli("recipe=build", f"data={glossary(tmp_path)}", *server.arguments(), *QUICK)

It reads the bundled prompts. What it writes is word salad, with signs by which it knows its own answers.
"""

import json
import re
from dataclasses import dataclass

from harness.data.terms import replaced
from harness.records import Reply, Status
from harness.serial import seeded
from tests.loopback import Say

QUICK = ["build=hosted", "build.items_per_term=2", "build.candidates_per_item=1"]
PAPER = "wording@build.prompts=build"  # the paper's stages, without its selection and models
SINGLY = "wording@build.prompts=build_joined"  # the stages that write no sets
IN_A_SET = "truly"  # in each ending and sentence of a set, before the sign of its meaning
RIGHT, MISUSED = "indeed", "backwards"  # in a right ending, and in a false sentence
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def glossary(folder, count=4):
    """A file of so many made-up terms, in the published lines."""
    rng, path = seeded("glossary"), folder / "glossary.txt"
    path.write_text("".join(f"{_word(rng, 3)}x\ta kind of {_words(rng, 4)}\n" for _ in range(count)), encoding="utf-8")
    return path


@dataclass
class Generator:
    badly: float = 0.2  # the share of first attempts that are unusable
    cue: int = 0  # so many words longer than the wrong endings a right one is, whatever was asked for
    fixes: bool = True  # False ignores a request for another length
    everyday: int = 0  # how normal a misuse seems to one who is not told the meaning
    sees_through: bool = False  # answers COST with the term masked, where another word is right
    marks: bool = True  # leaves ** on false sentences, and a label on those whose answer is not the term

    def __call__(self, call):
        # In the default wording the instructions follow the first line of the system text.
        prompt = "\n".join([call.messages[-1]["content"], *call.messages[0]["content"].splitlines()[1:]])
        rng = seeded(prompt)
        key = re.search(r'JSON form: \{"(\w+)"', prompt)[1]
        reply = json.dumps({key: getattr(self, f"_{key}")(prompt, rng)}, ensure_ascii=False)
        if "Your last reply" not in prompt and rng.random() < self.badly:
            unusable = ["Sure! Here they are.", reply[:-5], Say(reply[:20], "length"), json.dumps({key: {}}), "{}"]
            return rng.choice(unusable)
        return rng.choice([reply, f"Here it is:\n```json\n{reply}\n```", f"<think>Hmm.</think>{reply}"])

    def _answers(self, prompt, rng):
        """A joint call. It answers the cases in reverse, and at times skips one."""
        cases = re.findall(r"(?m)^(\d+)\. (.*)\n((?:[A-F]\. .*\n)*)", prompt)
        skipped = "Your last reply" not in prompt and rng.random() < self.badly
        return [
            {"number": int(number), **self._case(prompt, line, options, rng)}
            for number, line, options in reversed(cases[skipped:])
        ]

    def _case(self, prompt, line, options, rng):
        if "not told" in prompt:
            return {"letters": self._letters(f"Sentence: {line}\n{options}", rng) if self.sees_through else []}
        if IN_A_SET in line + options and (given := re.search(r"Meaning: (.*)", prompt)):
            meaning = replaced(_term(prompt), given[1], "zorvit")  # as the writer was shown it
            if not options:
                return {"rating": 9 if shows(meaning, line) else 1}
            return {"letters": [option[0] for option in options.splitlines() if shows(meaning, option)]}
        if options:
            return {"letters": self._letters(f"Sentence: {line}\n{options}", rng)}
        return {"rating": self.everyday if "dictionary" in prompt else self._rating(line, rng)}

    def _meaning(self, prompt, rng):
        return f"something to do with {_term(prompt)}"

    def _terms(self, prompt, rng):
        return [_word(rng, rng.randint(2, 5)) for _ in range(5 if "List 5" in prompt else 3)]

    def _items(self, prompt, rng):
        # An ending that is lent to another term must not pass there. Backwards, its sign is no word of the premise.
        sign = _sign(_term(prompt))[::-1] if "joined by" in prompt else RIGHT
        return [
            {"premise": _sentence(rng, _term(prompt)), "ending": f"because {sign} {_words(rng, 6 + self.cue)}"}
            for _ in range(_count(prompt))
        ]

    def _endings(self, prompt, rng):
        lines = _numbered(prompt)
        if not prompt.startswith("Make each clause"):
            return [_words(rng, 7) + "." for _ in lines]
        return [_words(rng, int(re.search(r"about (\d+)", prompt)[1])) for _ in lines] if self.fixes else lines

    def _set(self, prompt, rng):
        endings = [f"so {showing(rng, meaning)} {_words(rng, 1 + self.cue)}" for meaning in _numbered(prompt)]
        return {"premise": f"{_words(rng, 3)} zorvit {_words(rng, 2)}", "endings": endings}

    def _sentences(self, prompt, rng):
        if "four meanings" in prompt:
            return [f"{_words(rng, 2)} zorvit {showing(rng, meaning)}" for meaning in _numbered(prompt)]
        term = _term(prompt)
        return [f"{number + 1}. {_sentence(rng, term)}" for number in range(_count(prompt))]

    def _uses(self, prompt, rng):
        words, label = re.match(r"Words: (.*)", prompt)[1].split("; "), "Sentence: " * self.marks
        return [{"word": word, "sentence": label + _sentence(rng, word)} for word in words * _count(prompt)]

    def _misuses(self, prompt, rng):
        stars = "**" * self.marks
        sentences = [f"{stars}{_sentence(rng, f'{_term(prompt)} {MISUSED}')}" for _ in _numbered(prompt)]
        return [{"wrong_meaning": _words(rng, 2), "sentence": sentence} for sentence in sentences]

    def _letters(self, prompt, rng):
        options, sentence = re.findall(r"(?m)^([A-F])\. (.*)", prompt), re.search(r"Sentence: (.*)", prompt)[1]
        return [letter for letter, option in options if is_right(sentence, option)]

    def _rating(self, prompt, rng):
        return 1 if MISUSED in prompt else 9

    def reply(self, request):
        """For tests.scripted.Script, which is quicker than a server."""
        said = self(request)
        return Reply(text=said.text, status=Status.CUT_OFF) if isinstance(said, Say) else said


def is_right(question, option):
    """Whether this is the answer that the generator meant."""
    first = option.lower().split()[0][::-1]
    return RIGHT in option.lower() or _sign(option) in question or (len(first) == 8 and f" {first} " in question)


def shows(meaning, text):
    """Whether the generator wrote this ending or sentence of a set for the meaning."""
    return f"{IN_A_SET} {_sign(meaning)}" in text


def showing(rng, meaning):
    return f"{_words(rng, rng.randint(1, 3))} {IN_A_SET} {_sign(meaning)}"


def _sign(word):
    return _word(seeded(word.lower()), 4)


def _sentence(rng, word):
    return f"{_words(rng, rng.randint(2, 4)).capitalize()} {word} {_sign(word)} {_words(rng, rng.randint(1, 5))}."


def _word(rng, syllables):
    return "".join(rng.choices(_SYLLABLES, k=syllables))


def _words(rng, count):
    return " ".join(_word(rng, rng.randint(2, 3)) for _ in range(count))


def _term(prompt):
    return (re.search(r"Term: (.*)", prompt) or re.search(r'"(.*?)"', prompt))[1]


def _count(prompt):
    return int(re.search(r"[Ww]rite (\d+)", prompt)[1])


def _numbered(prompt):
    return re.findall(r"(?m)^\d+\. (.*)", prompt)
