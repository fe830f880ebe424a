"""Whether a reply that is not in English affirms the option that it names.

No list of denials is complete, so the words around the option must be ones that are known to affirm.
"""

import regex

from harness.data.terms import UNSPACED
from harness.judges.cues import MARKERS, REACH

# "The right answer is", "I choose" and "I think it is". No word here denies in another of these languages.
_AFFIRMING = frozenset(
    """ans antwort die der das ist lautet richtig richtige korrekt korrekte lösung option ich wähle denke glaube es also
    daher somit meine stimmt antwoord het de is juist juiste goede optie ik kies denk dus réponse la le l est c bonne
    correcte correct je j choisis pense que donc ma choix respuesta el correcta correcto opción elijo creo mi por lo
    tanto risposta è corretta giusta opzione scelgo quindi resposta a o é correta certa opção alternativa letra está
    escolho portanto ответ правильный верный верно вариант это я выбираю думаю відповідь правильна варіант odpowiedź
    poprawna prawidłowa to jest wybieram odpověď správná svar svaret rätt riktig rigtige är er det vastaus oikea on
    cevap yanıt doğru seçenek seçeneği şıkkı dir dır válasz helyes răspunsul corect este απάντηση σωστή η είναι
    jawaban jawabannya yang benar tepat adalah đáp án câu trả lời đúng là chọn उत्तर सही है विकल्प الإجابة الجواب
    الصحيحة الصحيح هي هو الخيار התשובה הנכונה היא""".split()  # noqa: SIM905
)
_AFFIRMING_UNSPACED = regex.compile(
    "正确|正確|答案|回答|选项|選項|选择|選擇|应该|應該|所以|因此|认为|認為|只有|最终|本题|正解|答え|正しい|選択肢|と思います"
    "|を選びます|です|정답|입니다|이다|คำตอบ|ที่ถูกต้อง|คือ|ข้อ|[我选選项項是为為的对對故应即答就はがだ답은는번]"
)
_DENYING = regex.compile(
    r"\b(?:nicht|nein|kein\w*|falsch\w*|außer|niet|geen|nee|fout\w*|onjuist\w*|verkeerd\w*|pas|non|jamais|fau(?:x|sse)"
    r"|mauvaise?|sauf|no|nunca|fals[ao]|in?corre(?:ct[aeo]|t[ao])|sbagliat\w|erra[dt]\w|não|не|нет|не(?:верн|правильн)\w*"
    r"|nie|inte|ikke|ei|nem|nu)\b|[不没沒非无無错錯误誤否]"
)
_ENGLISH = regex.compile(r"(?i)\b(?:the|answer|because|would|this|that|with|which)\b")
_WORD = regex.compile(rf"(?V1)[{UNSPACED}\p{{Hangul}}]+|[[\p{{L}}\p{{M}}]--[{UNSPACED}\p{{Hangul}}]]+")
_CLAUSE_BEFORE = regex.compile(r"(?r)[^.,;!?\n。、،।]*(?::\n)?\Z")
_CLAUSE_END = regex.compile(
    r"[.,;:!?\n。、،।(]| [-–—] |\b(?:weil|da|denn|omdat|want|car|parce|porque|pues|pois|perché|потому|так)\b"
    "|因为|なぜなら"
)
_SHORT = 2  # words, or twice as many characters. So short a clause after an option is a verdict on it: "B? Nein."


def is_plainly_english(text: str) -> bool:
    return bool(_ENGLISH.search(text))


def is_english(text: str) -> bool:
    """Whether at least half of the words are. A short word has to be a common one, since many languages share it."""
    if not (words := [word for word in _WORD.findall(text.lower()) if len(word) > 1 or not word.isascii()]):
        return True
    if any(word != "no" and _DENYING.search(word) for word in words):
        return False
    import wordfreq

    least = {2: 4.5, 3: 4.5, 4: 4.0, 5: 3.0, 6: 3.0, 7: 3.0}  # on Zipf's scale
    known = sum(word.isascii() and wordfreq.zipf_frequency(word, "en") >= least.get(len(word), 2.0) for word in words)
    return 2 * known >= len(words)


def affirms(text: str, start: int, end: int, question: str) -> bool:
    """Whether the clause around `text[start:end]` has only affirming words, and words of the question."""
    before = _CLAUSE_BEFORE.search(text[max(0, start - REACH) : start])[0].lower()
    after, *later = _CLAUSE_END.split(text[end : end + REACH].lower())
    verdict = next((clause for clause in later if _WORD.search(clause)), "")
    size = len(_WORD.findall(regex.sub(f"[{UNSPACED}]{{1,2}}", " x ", verdict)))
    is_marked = bool(MARKERS.search(before))  # in these languages, we know the denials
    if not (is_marked or _WORD.search(after)) and size <= _SHORT:
        after = verdict
    if _DENYING.search(f"{before} {after}"):
        return False
    asked = question.lower()
    words = _WORD.findall(_AFFIRMING_UNSPACED.sub(" ", after if is_marked else f"{before} {after}"))
    # A denial is a short word in most languages, and the question may have one too.
    return all(word in _AFFIRMING or (word in asked and len(word.encode()) > 4) for word in words)
