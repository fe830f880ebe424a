"""Reading the unit of a number, as far as is needed to tell that two units differ."""

import re
from collections import defaultdict
from dataclasses import dataclass

# Each entry lists the spellings of one unit. A word may also take a plural s, and a spelling may stand in two entries.
_PLAIN = """
min minute; h hr hour; d day; wk week; mo month; yr year; decade; century centuries;
in inch inches; ft foot feet; yd yard; mi mile; nmi; ly; acre; ha hectare;
oz ounce; lb pound; t tonne ton; kg kilo kilogram; mcg μg ug microgram; cc mL ml;
gal gallon; qt quart; pt pint; cup; tsp teaspoon; tbsp tablespoon;
°C C celsius centigrade ° deg degree; °F F fahrenheit ° deg degree; K kelvin; rad radian;
atm atmosphere; bar; psi; mmHg; hp horsepower; dB decibel; rpm; kn knot; IU; mEq; ppm; ppb; % percent;
$ USD dollar; $ CAD; $ AUD; € EUR euro; £ GBP pound; ¥ JPY yen; ¥ CNY RMB yuan; ₹ INR rupee; CHF franc;
¢ cent; pence penny; KB kB kilobyte; KiB; MiB; GiB; TiB; Kbps kbps; Mbps; Gbps
"""
_METRIC = """
m metre meter; g gram gramme; s sec second; L l litre liter; W watt; Wh; J joule; cal calorie; eV; V volt;
A amp ampere; Ah; Ω ohm; Hz hertz; N newton; Pa pascal; mol mole; B byte; b bit
"""
_PREFIXES = {"": "", "n": "nano", "μ": "micro", "u": "micro", "m": "milli", "c": "centi", "d": "deci", "h": "hecto"}
_PREFIXES |= {"k": "kilo", "M": "mega", "G": "giga", "T": "tera"}
_SHORT_FORMS = {"mph": "mi/h", "kph": "km/h", "kmh": "km/h"}
_POWERS = {"square": 2, "sq": 2, "squared": 2, "cubic": 3, "cu": 3, "cubed": 3}
_NO_UNITS = {"us", "has", "hm", "ah"}
_ALSO_WORDS = {"in", "A", "C", "F", "b", "d", "t", "second"}  # these are units only where no other word follows

_NAME = r"(?:(?:°|degrees?) ?(?=[CF]\b|(?i:celsius|centigrade|fahrenheit)))?(?P<name>[^\W\d_]+|[°%$€£¥₹¢])"
_UNIT = re.compile(
    rf"[ -]?(?:(?P<before>square|sq|cubic|cu)\.? )?{_NAME}(?:\^?(?P<power>[23])(?!\d)| (?P<after>squared|cubed))?"
)
_PER = re.compile(r" ?/ ?| per | an? (?=hour|minute|second)")


def _spellings() -> dict[str, frozenset[str]]:
    entries = [entry.split() for entry in _PLAIN.split(";")]
    for names in (entry.split() for entry in _METRIC.split(";")):
        for symbol, word in _PREFIXES.items():
            entries.append([(word if len(name) > 3 or name in ("bit", "ohm") else symbol) + name for name in names])
    units = defaultdict(set)
    for names in entries:
        for name in names:
            units[name].add(" ".join(names).replace("μ", "u"))  # u stands in for μ
    return {name: frozenset(readings) for name, readings in units.items() if name not in _NO_UNITS}


_SPELLINGS = _spellings()


@dataclass(frozen=True)
class Unit:
    written: str
    readings: frozenset[str]  # several for a name such as pound
    power: int = 1
    per: "Unit | None" = None
    per_in_words: bool = False  # "5 kg per day" may answer "how much per day?", whose gold is 5 kg

    def __str__(self) -> str:
        return self.written


def unit_at(text: str, start: int = 0, with_per: bool = True) -> Unit | None:
    """The unit that the text has at this place, if it is a known one."""
    if not (found := _UNIT.match(text, start)):
        return None
    if (name := found["name"]).lower() in _SHORT_FORMS:
        return unit_at(_SHORT_FORMS[name.lower()])
    is_bare = found[0].strip() == name
    if is_bare and name in _ALSO_WORDS and re.match(r" (?!per\b)\w", text[found.end() : found.end() + 5]):
        return None
    if not (readings := _readings(name)):
        return None
    power = int(found["power"] or _POWERS.get(found["before"] or found["after"], 1))
    mark = _PER.match(text, found.end()) if with_per else None
    per = mark and unit_at(text, mark.end(), with_per=False)
    written = found[0].strip(" -") + (f"/{per}" if per else "")
    return Unit(written, readings, power, per or None, bool(mark and "/" not in mark[0]))


def _readings(name: str) -> frozenset[str]:
    """The units that a spelling can mean. Case counts, as in mW and MW, unless the spelling is unknown, as KG is."""
    for form in (name, name.removesuffix("s") if len(name) > 2 else name):
        if form in _SPELLINGS:
            return _SPELLINGS[form]
    if len(name) == 1 or name.lower() in _NO_UNITS:
        return frozenset()
    forms = {name.lower(), name.lower().removesuffix("s") if len(name) > 3 else ""}
    return frozenset().union(*(readings for spelling, readings in _SPELLINGS.items() if spelling.lower() in forms))


def agree(first: Unit | None, second: Unit | None) -> bool:
    """Whether two units can be the same. A missing unit agrees with any."""
    if not (first and second):
        return True
    if not first.readings & second.readings or first.power != second.power:
        return False
    if first.per and second.per:
        return agree(first.per, second.per)
    return all(unit.per_in_words or unit.readings & _MONEY for unit in (first, second) if unit.per)


_MONEY = frozenset().union(*(_SPELLINGS[sign] for sign in "$€£¥₹¢"))
