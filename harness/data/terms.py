"""Finding a term in a sentence, in any script."""

import unicodedata
from functools import lru_cache

import regex

# Scripts that are written without spaces, and so have no word boundaries to go by.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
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
# A word that the first pattern matches may have the second in place of that match.
_ENDINGS = (
    (r"(?<=[a-zà-ÿ]\p{Latin})$", "s"),
    (r"(?<=\p{Latin}\p{Latin}[^e\P{Latin}])(?<!^[^aeiouy]+[aeiou][bdgklmnprtv])$", "es|ed|ing"),  # car, not caring
    (r"(?<=[a-z]{2})e$", "ed|eing|en"),
    (r"(?<=[a-z]{3})e$|(?<=^us)e$", "ing"),
    (r"(?<=[a-z])o$", "oes|oing"),
    (r"(?<=[^aeiou])y$", "ies|ied|ier|iest"),
    *((f"(?<=[aeiou]{letter})$", f"{letter}(?:ed|ing)") for letter in "bdgklmnprtvz"),
    (r"(?<=\p{Latin}{4})[ai]r$", "[aeo][smn]?|ou|ó|[ai]d[oa]s?|[ai]ndo"),
    (r"(?<=\p{Latin}{4})er$", "ée?s?|ez|ons|ait"),
    (r"(?<=\p{Latin}{4})o$", "as?|i"),
    (r"(?<=\p{Latin}{3}(?:ung|heit|keit))$", "en"),
    (r"(?<=\p{Cyrillic}{3})(?:ть(?:ся)?|[ыио]й|[аяоеиыьй])?$", r"[аяоеёиыуюьй](?:[мвйхяюетл]|ми|г?о|му)?|л[аои]?"),
    (r"(?<=\p{Greek}{3})(?:[οηα]ς|[οηαι])$", r"\p{Greek}{1,3}"),
    (r"(?<=\p{Arabic}{3})ة?$", "ات|ون|ين|ان|ت?(?:ه|ها|هم|ي|نا)"),
    (r"(?<=\p{Hebrew}{2})ה?$", "ים|ות"),
    (r"(?<=..)[るういくすむ]$", r"\p{Hiragana}"),
    (r"(?<=\p{Hangul}{2})(?:하?다)$", r"\p{Hangul}"),
)
_LONGEST_ACRONYM = 4


def find_term(term: str, sentence: str) -> tuple[int, int] | None:
    """The span of the term's first use as it is written, or else of its first inflected use."""
    for inflected in (False, True):
        if (pattern := _pattern(term, inflected)) and (found := pattern.search(sentence)):
            return found.span()
    return None


def count_term(term: str, text: str) -> int:
    """Its uses as it is written."""
    pattern = _pattern(term, False)
    return len(pattern.findall(text)) if pattern else 0


def without_qualifier(term: str) -> str:
    """`ghost (slang)` is `ghost`, but `O(n)` stays."""
    return regex.sub(r"\s+\([^()]*\)$|(?<=.)（[^（）]*）$", "", term.strip())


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


def _bounded(spelling: str, inflected: bool) -> str:
    words = [word for word in regex.split(rf"(?<=\S){_GAP}(?=\S)", spelling.replace("’", "'")) if word]
    parts = [_word(word, inflected, in_phrase=len(words) > 1) for word in words]
    if inflected and len(parts) == 2:
        parts[1] = _OBJECT + parts[1]
    before = after = ""
    if regex.match(rf"(?V1)[\w--[{UNSPACED}]]", spelling):
        clitics = "".join(prefix for script, prefix in _CLITICS.items() if regex.match(script, spelling))
        before = rf"(?<=(?<![\w--[{UNSPACED}]]){clitics})"
    # Korean has spaces, but its particles are joined to the word before.
    joining = rf"[\w--[{UNSPACED}\p{{Hangul}}]]"
    if regex.search(rf"(?V1){joining}$", spelling):
        after = f"(?!{joining})"
    return f"{before}{_GAP.join(parts)}{after}"


def _word(word: str, inflected: bool, in_phrase: bool) -> str:
    if not in_phrase and word.isupper() and len(word) <= _LONGEST_ACRONYM:  # IT is not "it"
        return f"(?-i:{_literal(word)}{'(?:s|ed|ing)?' * inflected})"
    forms, lower = [_literal(word)], word.lower()
    if inflected:
        forms += _IRREGULAR.get(lower, [])
        forms += [_PLACEHOLDERS[lower]] if in_phrase and lower in _PLACEHOLDERS else []
        for ending, others in _ENDINGS:
            if found := regex.search(ending, lower):
                forms.append(f"{_literal(lower[: found.start()])}(?:{others})")
    return f"(?:{'|'.join(forms)})"


def _literal(text: str) -> str:
    return regex.escape(text).replace("'", "['’]")
