"""Finding terms in a text, in any script.

This file imports nothing of the harness, because it is deployed with lookup.py.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex
import Stemmer

Entry = tuple[str, str]  # a term and one of its meanings

# Scripts that are written without spaces, and so have no word boundaries to go by.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_JOINING = rf"[\w--[{UNSPACED}\p{{Hangul}}]]"  # Korean has spaces, but joins its particles to the word before
_CLITICS = {r"\p{Arabic}": "(?:[وف]?(?:لل|[بكل]?(?:ال)?))", r"\p{Hebrew}": "(?:[ובכלמשה]{0,3})"}
_GAP = r"[\s\-‐‑–]+"
_PLACEHOLDERS = {
    **dict.fromkeys(("one's", "someone's", "somebody's"), r"(?:my|your|his|her|its|our|their|\w+['’]s?)"),
    **dict.fromkeys(("someone", "somebody", "something"), r"\w+(?: \w+){0,2}?"),
    "oneself": r"\w+sel(?:f|ves)",
}
_OBJECT = r"(?:(?:me|you|him|her|it|us|them) )?"  # as in "talk it out"
_IRREGULAR_FORMS = (
    "be am is are was were been; blow blew blown; break broke broken; bring brought; build built; buy bought; "
    "catch caught; come came; do did done; draw drew drawn; drive drove driven; eat ate eaten; fall fell fallen; "
    "fly flew flown; freeze froze frozen; get got gotten; give gave given; go went gone; hang hung; have has had; "
    "hold held; keep kept; lose lost; make made; pay paid; run ran; see saw seen; sell sold; send sent; shoot shot; "
    "sit sat; speak spoke spoken; spin spun; stand stood; take took taken; tell told; think thought; "
    "throw threw thrown; write wrote written; child children; foot feet; man men; woman women"
)
_IRREGULAR = {forms.split()[0]: forms.split()[1:] for forms in _IRREGULAR_FORMS.split(";")}
# Each rule is what a word's stem must end in, the word's own ending, and the endings that may take its place.
_RULES = (
    (r"[a-zà-ÿ]\p{Latin}", "", "s"),
    (r"\p{Latin}\p{Latin}[^e\P{Latin}](?<!^[^aeiouy]+[aeiou][bdgklmnprtv])", "", "es|ed|ing"),  # car, not caring
    ("[a-z]{2}", "e", "ed|eing|en"),
    ("[a-z]{3}|^us", "e", "ing"),
    ("[a-z]", "o", "oes|oing"),
    ("[^aeiou]", "y", "ies|ied|ier|iest"),
    *((f"[aeiou]{letter}", "", f"{letter}(?:ed|ing)") for letter in "bdgklmnprtvz"),
    (r"\p{Latin}{4}", "[ai]r", "[aeo][smn]?|ou|ó|[ai]d[oa]s?|[ai]ndo"),
    (r"\p{Latin}{4}", "er", "ée?s?|ez|ons|ait"),
    (r"\p{Latin}{4}", "o", "as?|i"),
    (r"\p{Latin}{3}(?:ung|heit|keit)", "", "en"),
    (r"\p{Cyrillic}{3}", "ть(?:ся)?|[ыио]й|[аяоеиыьй]|", r"[аяоеёиыуюьй](?:[мвйхяюетл]|ми|г?о|му)?|л[аои]?"),
    (r"\p{Greek}{3}", "[οηα]ς|[οηαι]", r"\p{Greek}{1,3}"),
    (r"\p{Arabic}{3}", "ة?", "ات|ون|ين|ان|ت?(?:ه|ها|هم|ي|نا)"),
    (r"\p{Hebrew}{2}", "ה?", "ים|ות"),
    ("..", "[るういくすむ]", r"\p{Hiragana}"),
    (r"\p{Hangul}{2}", "하?다", r"\p{Hangul}"),
)
# Lookup adds these. In `find_term` they would change which stored sentences a build keeps, and so its later prompts.
_LOOSE_RULES = (
    *_RULES,
    ("..", "", "'?s"),
    ("[aeiou]f", "", "f(?:ed|ing)"),
    ("^[aeiou].|^.u", "e", "ing"),
    ("^.", "ie", "ying"),
    ("^be", "", "ing"),
)
_ENDINGS, _LOOSE_ENDINGS = (
    [(regex.compile(f"(?<={stem})(?:{own})$"), others) for stem, own, others in rules]
    for rules in (_RULES, _LOOSE_RULES)
)
_LONGEST_ACRONYM = 4  # a longer word in capitals is unlikely to be an ordinary one too

_BETWEEN_WORDS = regex.compile(rf"(?<=\S){_GAP}(?=\S)")
_BETWEEN_NAMES = regex.compile(r"(?:\s[/|]\s|;)(?![^()]*\))")
_QUALIFIER = regex.compile(r"\s+\([^()]*\)$|(?<=.)（[^（）]*）$")
_PLURAL_OF_ACRONYM = regex.compile(r"(?<=^\p{Lu}{2,})s$")
_INSIDE_A_WORD = regex.compile(r"(?i)(?<=\w)(?:[-‐‑]|'(?!(?:s|t|d|m|ll|re|ve)\b))(?=\w)")  # she'll is no shell
# These make the usual ways of typing a word equal. They apply to terms and to texts alike.
_RESPELLINGS = (
    (regex.compile(r"[\u00ad\u0300-\u036f]"), ""),  # soft hyphens and stress marks
    (regex.compile(r"(?<!_)_(?!_)"), " "),
    (regex.compile(r"(?i)is(?<=\w{5})(?=(?:e[sd]?|ing|ations?)\b)"), "iz"),
    (regex.compile(r"(?i)our(?<=\w{6})"), "or"),
)
# One letter stands for one, so a text has the same offsets with and without its accents.
_UNACCENTED = {
    code: parts[0]
    for code in range(0xC0, 0x2000)
    if (parts := unicodedata.normalize("NFD", chr(code)))[1:] and "\u0300" <= parts[1] <= "\u036f"
}
_STEMMER = Stemmer.Stemmer("english", maxCacheSize=0)
_OWN_ENDING = regex.compile(f"(?:{'|'.join(own for _, own, _ in _LOOSE_RULES if own)})$")
_ANY_ENDING = "|".join(others for *_, others in _LOOSE_RULES).translate(_UNACCENTED)
_NO_INFLECTIONS = "news|during|earring|evening|herring|morning|wicked"
_WORD_START = regex.compile(r"(?<![a-z0-9])\S|[^a-z0-9\s]")  # in other scripts a term may start at any letter
_REST_OF_A_WORD = regex.compile(
    rf"(?V1)(?<!{_JOINING})|(?:(?:{_ANY_ENDING})(?<!\b(?:{_NO_INFLECTIONS})))?(?!{_JOINING})"
)


class Use(NamedTuple):
    term: str
    text: str  # the form that the text has
    lowered: bool  # a name in capitals, such as NMU, is typed in another case


class Lookup:
    """Finds all of a glossary's terms in a request: whatever `find_term` would, and other spellings too.

    A pattern is slow to compile, so it is made only for a name whose words' stems are all in the text.
    """

    def __init__(self, entries: Iterable[Entry], any_case: bool = False) -> None:
        """With `any_case`, a short name in capitals also matches in lower case."""
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._entries[entry[0]].append(entry)
        names = [(term, name, _fixed_words(name)) for term in self._entries for name in _names(term)]
        self._lowered = {(term, name.lower()) for term, name, _ in names if any_case and _is_acronym(name)}
        self._lowered -= {(term, name) for term, name, _ in names}
        names += [(term, name, [name]) for term, name in sorted(self._lowered)]
        uses = Counter(word for *_, words in names for word in words)
        self._by_rarest_word: dict[str, list[tuple[str, str, list[str]]]] = defaultdict(list)
        for term, name, words in names:
            self._by_rarest_word[min(filter(None, words), key=uses.__getitem__, default="")].append((term, name, words))
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for word in filter(None, uses):
            for stem in _stems(word):
                self._by_stem[stem].append(word)
        self._stem_lengths = sorted(set(map(len, self._by_stem)))

    def find(self, text: str) -> list[Entry]:
        """Every sense of each term in the text, in the text's order."""
        return [entry for term in dict.fromkeys(use.term for use in self.uses(text)) for entry in self.senses(term)]

    def senses(self, term: str) -> list[Entry]:
        return self._entries[term]

    def uses(self, text: str) -> list[Use]:
        """The uses of terms, in the text's order. A term inside a longer one does not count."""
        text = _respelt(text)
        found = list(self._uses(text))
        if (joined := _INSIDE_A_WORD.sub("", text)) != text:
            seen = {use.term for use in found}
            found += [use for use in self._uses(joined) if use.term not in seen]
        return found

    def _uses(self, text: str) -> Iterator[Use]:
        unaccented = text.translate(_UNACCENTED)
        starts, spans = self._word_starts(unaccented.lower()), {}
        for term, name, words in (named for word in starts for named in self._by_rarest_word.get(word, ())):
            if all(word in starts for word in words):
                match = _loose_pattern(name).match
                for use in filter(None, (match(text, start) or match(unaccented, start) for start in starts[words[0]])):
                    lowered = (term, name) in self._lowered and not use[0].startswith(name.upper())
                    spans[use.start(), use.end(), term] = Use(term, use[0], lowered)
        kept = (0, 0)
        for start, end, term in sorted(spans, key=lambda span: (span[0], -span[1])):
            if end > kept[1] or (start, end) == kept:
                kept = start, end
                yield spans[start, end, term]

    def _word_starts(self, text: str) -> dict[str, Sequence[int]]:
        """Where a form of each of the glossary's words may start. A placeholder, "", may start anywhere."""
        starts = defaultdict(list)
        for start in (found.start() for found in _WORD_START.finditer(text)):
            for end in (start + length for length in self._stem_lengths if start + length <= len(text)):
                if (words := self._by_stem.get(text[start:end])) and _REST_OF_A_WORD.match(text, end):
                    for word in words:
                        starts[word].append(start)
        return {"": range(len(text)), **starts}


def find_term(term: str, sentence: str) -> tuple[int, int] | None:
    """The span of the term's first use as it is written, or else of its first inflected use.

    Other spellings do not count, since a sentence that is written to teach or test a term must spell it as listed.
    """
    for inflected in (False, True):
        if (pattern := _pattern(term, inflected)) and (found := pattern.search(sentence)):
            return found.span()
    return None


def first_use(term: str, text: str) -> tuple[int, int] | None:
    """The span of the first name or form of the term in the text."""
    uses = (_loose_pattern(name).search(text) for name, _ in _openings(term))
    return min((use.span() for use in uses if use), key=lambda span: (span[0], -span[1]), default=None)


def mentions(term: str, text: str) -> bool:
    return replaced(term, text, "") != text


def replaced(term: str, text: str, by: str) -> str:
    """The text with `by` in place of each name and form of the term."""
    folded = text.translate(_UNACCENTED).lower()
    for name, openings in _openings(term):
        if any(opening in folded for opening in openings):  # which spares compiling a pattern for most texts
            text = _loose_pattern(name).sub(lambda _: by, text)
            text = pattern.sub(lambda _: by, text) if (pattern := _pattern(term, True)) else text
    return text


@lru_cache(maxsize=2**14)
def _openings(term: str) -> list[tuple[str, list[str]]]:
    """Each name, the longest first, with how the forms of its first word begin."""
    names = sorted({*_names(term), *spellings(term)}, key=lambda name: (-len(name), name))
    words = ((name, next(filter(None, _fixed_words(name)), "").translate(_UNACCENTED).lower()) for name in names)
    return [(name, [word[: max(1, min(4, len(word) - 2))], *_IRREGULAR.get(word, ())]) for name, word in words if word]


def count_term(term: str, text: str) -> int:
    """Its uses as it is written."""
    pattern = _pattern(term, False)
    return len(pattern.findall(text)) if pattern else 0


def without_qualifier(term: str) -> str:
    """`ghost (slang)` is `ghost`, but `O(n)` stays."""
    return _QUALIFIER.sub("", term.strip())


def has_abbreviation(term: str) -> bool:
    """Whether the final brackets hold a second name, as in `service level (SL)`, and not a qualifier."""
    return _names(term) != _names(without_qualifier(term))


def spellings(term: str) -> list[str]:
    """`blonde | blond` has two, and `to ghost (slang)` is spelt `ghost`."""
    return [variant.removeprefix("to ") for variant in map(without_qualifier, term.split(" | ")) if variant]


def word_count(text: str) -> int:
    """In a script without spaces, two characters count as a word."""
    unspaced = len(regex.findall(f"[{UNSPACED}]", text))
    return len(regex.findall(rf"(?V1)[\w--[_{UNSPACED}]][\w'’\---[{UNSPACED}]]*", text)) + (unspaced + 1) // 2


@lru_cache(maxsize=2**14)
def _pattern(term: str, inflected: bool) -> "regex.Pattern[str] | None":
    written = (text for spelling in spellings(term) for text in (spelling, spelling.rstrip(".!?")))
    forms = dict.fromkeys(unicodedata.normalize(form, text) for text in written for form in ("NFC", "NFD"))
    choices = [_bounded(form, inflected) for form in sorted(forms, key=len, reverse=True) if form.strip()]
    return regex.compile("|".join(choices), regex.V1 | regex.IGNORECASE) if choices else None


@lru_cache(maxsize=2**14)
def _loose_pattern(name: str) -> "regex.Pattern[str]":
    # Without full case folding (-f), which `_respelt` makes needless, it compiles three times as fast. C++ is not C.
    return regex.compile(rf"(?V1i-f){_bounded(name, inflected=True, loose=True)}(?!\+\+|#)")


def _bounded(spelling: str, inflected: bool, loose: bool = False) -> str:
    words = [word for word in _BETWEEN_WORDS.split(spelling.replace("’", "'")) if word]
    parts = [_word(word, inflected, loose, in_phrase=len(words) > 1) for word in words]
    if inflected and len(parts) == 2:
        parts[1] = _OBJECT + parts[1]
    before = after = ""
    opening = _JOINING if loose else rf"[\w--[{UNSPACED}]]"
    if regex.match(f"(?V1){opening}", spelling):
        clitics = "".join(prefix for script, prefix in _CLITICS.items() if regex.match(script, spelling))
        before = f"(?<=(?<!{opening}){clitics})"
    if regex.search(rf"(?V1){_JOINING}$", spelling):
        after = f"(?!{_JOINING})"
    return f"{before}{_GAP.join(parts)}{after}"


def _word(word: str, inflected: bool, loose: bool, in_phrase: bool) -> str:
    if not in_phrase and _is_acronym(word):  # IT is not "it"
        return f"(?-i:{_literal(word.translate(_UNACCENTED) if loose else word)}{'(?:s|ed|ing)?' * inflected})"
    forms, lower = [_literal(word)], word.lower()
    if inflected:
        forms += _IRREGULAR.get(lower, [])
        forms += [_PLACEHOLDERS[lower]] if in_phrase and lower in _PLACEHOLDERS else []
        for base in _bases(word) if loose else [lower]:
            forms += [_literal(base)] * loose
            for ending, others in _LOOSE_ENDINGS if loose else _ENDINGS:
                if found := ending.search(base):
                    forms.append(f"{_literal(base[: found.start()])}(?:{others})")
    return f"(?:{'|'.join(dict.fromkeys(forms))})"


def _is_acronym(name: str) -> bool:
    return name.isupper() and len(name) <= _LONGEST_ACRONYM and not _BETWEEN_WORDS.search(name)


def _literal(text: str) -> str:
    return regex.escape(text).replace("'", "['’]")


def _respelt(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("’", "'").replace("ß", "ss")
    for spelling, other in _RESPELLINGS:
        text = spelling.sub(other, text)
    return text


def _names(term: str) -> list[str]:
    """Each name in "colo / colocation" or "service level (SL)". A name of two words is also written as one."""
    names = []
    for part in map(str.strip, _BETWEEN_NAMES.split(term)):
        name = without_qualifier(part)
        names.append(name.removeprefix("to "))
        if bracketed := part[len(name) :].strip(" ()（）"):
            others = map(str.strip, regex.split(r",|;|\s[/|]\s", bracketed))
            names += [other for other in others if _abbreviates(other, name) or _abbreviates(name, other)]
    names = [_PLURAL_OF_ACRONYM.sub("", _respelt(name).strip().strip(' .,!?"“”')) for name in names]
    joined = ["".join(words) for words in map(_BETWEEN_WORDS.split, names) if len(words) == 2]
    names += [*filter(str.isalnum, joined), *(_INSIDE_A_WORD.sub("", name) for name in names if "'" in name)]
    return list(filter(None, dict.fromkeys(names)))


def _abbreviates(short: str, long: str) -> bool:
    """Tells a second name in brackets from a qualifier, as in "pool (finance)", which is no name."""
    letters, words = regex.findall(r"\p{L}", short.lower()), regex.findall(r"\p{L}+", long.lower())
    if not (letters and words) or " " in short:
        return False
    if len(letters) > 1 and letters == [word[0] for word in words]:
        return True
    rest = iter("".join(words))
    opens_alike = words[0].startswith((letters[0], f"e{letters[0]}"))  # XML is from "extensible"
    return bool(regex.search(r".[\p{Lu}\d]", short)) and opens_alike and all(letter in rest for letter in letters)


def _fixed_words(name: str) -> list[str]:
    """The name's words, with "" for a placeholder such as "one's"."""
    words = [word for word in _BETWEEN_WORDS.split(name) if word]
    return ["" if len(words) > 1 and word.lower() in _PLACEHOLDERS else word for word in words]


def _bases(word: str) -> list[str]:
    """The word in lower case, also without accents, and what it is a possessive, plural, past or -ing form of."""
    plain = word.translate(_UNACCENTED).lower()
    bases = [word.lower(), plain, plain.removesuffix("'s") or plain]
    for ending in ("s", "es", "ed", "ing"):
        if plain.endswith(ending) and len(root := plain.removesuffix(ending)) > 1:
            roots = [root] if ending == "s" else [root, f"{root}e"]
            roots += [f"{root[:-1]}y"] * root.endswith("i") + [root[:-1]] * (root[-1] == root[-2])
            # The stemmer knows that "caring" is from "care" and not "car", and that "thing" is from neither.
            bases += [root for root in roots if _STEMMER.stemWord(root) == _STEMMER.stemWord(plain)]
    return list(dict.fromkeys(bases))


def _stems(word: str) -> set[str]:
    """In lower case and without accents, every form of the word is one of these, with or without an ending."""
    stems = set(_IRREGULAR.get(word.lower(), ()))
    for base in _bases(word):
        stems |= {base, *(base[: own.start()] for own in _OWN_ENDING.finditer(base, 1, overlapped=True))}
    return stems if word.isascii() else {stem.translate(_UNACCENTED) for stem in stems}
