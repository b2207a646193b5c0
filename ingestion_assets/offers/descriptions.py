"""What a product's description says: the terms to find it by, the articles in it, and what contradicts it."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

_LONGEST_TEXT = 1000
_LETTER = r"[^\W\d_]"
_NUMBER = r"\d+(?:[.,]\d+)?"

# `Валена` and `Valena` come out the same. A lone letter is a unit or a curve, and goes by its looks: `3П` is `3P`.
_SOUNDS = str.maketrans("абвгдеёжзийклмнопрстуфхцчшщыэюяіїєґcwyqj", "abvgdeejziiklmnoprstufhccssieuaiiegkviki", "ъь")
_LOOKS = str.maketrans("авекмнорстхп", "abekmhopctxp")
_COUNTS = {"од": "1", "дв": "2", "тр": "3", "че": "4", "пя": "5"}
_COUNT_IN_WORDS = re.compile(r"\b(?:(?:одно|двух|тр[её]х|четыр[её]х|пяти)(?=\w{4})|(?:одинарн|одиночн|двойн|тройн)\w*)")
_SPACE_AT_A_NUMBER = re.compile(rf" (?:(?<=\d )(?={_LETTER}{{1,3}}\b)|(?=\d)(?<={_LETTER} ))")
_RUN = re.compile(rf"{_NUMBER}|{_LETTER}+")
_RUN_OF_AN_ARTICLE = re.compile(rf"(?<!\d)\d{{1,4}}(?:[.,]\d{{1,4}})?(?!\d)|{_LETTER}+")
_LONGEST_NUMBER = 20


def split_words(description: str, article: str = "") -> list[str]:
    """A number stays with its unit or its series: `16 A`, `IP 44`. An article's serial number is dropped."""
    words = _SPACE_AT_A_NUMBER.sub("_", description[:_LONGEST_TEXT]).split()
    return words + _RUN_OF_AN_ARTICLE.findall(article[:_LONGEST_TEXT])


@lru_cache(maxsize=2**16)
def list_terms(word: str) -> dict[str, int]:
    """Each with its weight. Words go by their beginnings, so `выкл.` meets `выключатель`."""
    runs = [
        run.replace(",", ".")[:_LONGEST_NUMBER] if run[0].isdigit() else run.translate(_SOUNDS if run[1:] else _LOOKS)
        for run in _RUN.findall(_normalize(word))
    ]
    terms: dict[str, int] = {}
    for run in filter(None, runs):
        terms |= {run: 2} if run[0].isdigit() else {run[:3]: 1, run[:5] if run[4:] else run[:3]: 1}
    for first, second in pairwise(filter(None, runs)):
        if first[0].isdigit() and second[0].isalpha():
            terms[first + second[0]] = 1
        elif second[0].isdigit() and first[0].isalpha() and len(first) <= 3:
            terms[first + second] = 1
    return terms


def weigh_terms(description: str, article: str = "") -> dict[str, int]:
    terms: dict[str, int] = {}
    for word in split_words(description, article):
        terms |= list_terms(word)
    return terms


def _normalize(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text[:_LONGEST_TEXT]).casefold().replace("ё", "е")
    return _COUNT_IN_WORDS.sub(lambda count: _COUNTS[count[0][:2]] + " ", plain)


_RATINGS = {
    "amperes": "[aа]",
    "milliamperes": "ma|ма",
    "watts": "w|вт",
    "poles": r"[pрп]|-?х? ?полюс\w*|-?poles?",
    "kelvins": r"(?<=\d{4})[kк]",
}
_RATING = re.compile(
    # Not the end of a type's name, such as `DIP-34A`. `100/16A` and `6-10A` give both figures.
    rf"(?<![\w.,/-])[bcdвс]?(?P<figures>{_NUMBER}(?:[/-]{_NUMBER}){{0,3}}) ?"
    rf"(?:{'|'.join(f'(?P<{name}>{unit})' for name, unit in _RATINGS.items())})(?![\w-])"
)
_SIZE = re.compile(rf"(?<![\d.,]){_NUMBER}(?: ?[xх×*] ?{_NUMBER})+")
_COLOUR = re.compile(
    r"\b(бел|бежев|кремов|черн|сер|красн|син|зелен|желт|коричнев|оранжев|прозрачн)(?:ый|ий|ая|яя|ое|ее|ые|ие)\b"
)
# A breaker's, as in `16A (C)`. Before a Russian word, the letter is a preposition.
_CURVE = re.compile(r"(?:\d ?[aа],? \(?|\b(?:х-ка|хар-ка|характеристика|кривая|curve) )([bcdвс])\b(?![/-]| [а-я]{2})")
_ADJECTIVE = re.compile(
    r".*(?:[ыио]й|ая|яя|[ое]е|ые|(?<![нт])ие|[ыи]х)|бел|беж|сер|черн?|крем|алюм\w*|граф(?:ит)?|кость|мех"
)
_WORD = re.compile(rf"(?<![^\W_]){_LETTER}{{3,}}(?![^\W_])")
_STEM = 4
# The trade calls one thing by each of these.
_SYNONYMS = (
    ("автомат", "выключатель", "переключатель", "дифавтомат", "диф", "авдт", "рубильник", "разъединитель"),
    ("узо", "вдт", "устройство", "выключатель"),
    ("щит", "щиток", "шкаф", "бокс", "корпус"),
    ("накладка", "панель", "клавиша", "крышка"),
    ("кабель", "провод", "шнур"),
    ("клемма", "зажим", "колодка", "скрутка"),
    ("контактор", "пускатель"),
    ("хомут", "стяжка"),
    ("знак", "наклейка", "табличка"),
)


def disagree(first: str, second: str, *, is_strict: bool = False) -> bool:
    """Whether two descriptions are plainly of different things: in kind, in a rating, in size or in colour.

    Strictly, a thing and a part for it differ too, as `Switch` and `Cover of a switch` do.
    """
    first, second = _normalize(first), _normalize(second)
    ours, theirs = _list_features(first), _list_features(second)
    if any(ours[name].isdisjoint(theirs[name]) for name in ours.keys() & theirs.keys()):
        return True
    if _differ_in_size(*([_read_figures(size) for size in _SIZE.findall(text)] for text in (first, second))):
        return True
    return _differ_in_kind(_WORD.findall(first), _WORD.findall(second), is_strict)


def share_a_word(first: str, second: str) -> bool:
    ours, theirs = ({word.translate(_SOUNDS)[:_STEM] for word in _WORD.findall(_normalize(t))} for t in (first, second))
    return not ours.isdisjoint(theirs)


def _list_features(text: str) -> dict[str, set[object]]:
    features: dict[str, set[object]] = defaultdict(set)
    for rating in _RATING.finditer(text):
        features[str(rating.lastgroup)].update(_read_figures(rating["figures"]))
        if rating["poles"] and text.startswith("+n", rating.end()):  # Some count the neutral as a pole.
            features["poles"].add(_read_figures(rating["figures"])[-1] + 1)
    for colour in _COLOUR.findall(text):
        features["colour"].add("бежев" if colour == "кремов" else colour)
    for curve in _CURVE.findall(text):
        features["curve"].add(curve.translate(_LOOKS))
    return features


def _read_figures(text: str) -> tuple[float, ...]:
    return tuple(sorted(float(number.replace(",", ".")) for number in re.findall(_NUMBER, text)))


def _differ_in_size(ours: list[tuple[float, ...]], theirs: list[tuple[float, ...]]) -> bool:
    """One writes a box's nominal size, and another its true one."""
    pairs = [zip(one, other, strict=True) for one in ours for other in theirs if len(one) == len(other)]
    return bool(pairs) and not any(all(math.isclose(*figures, rel_tol=0.15) for figures in pair) for pair in pairs)


def _differ_in_kind(ours: list[str], theirs: list[str], is_strict: bool) -> bool:
    """Neither has the other's first noun. Between languages there is no telling."""
    our_noun, their_noun = _find_noun(ours), _find_noun(theirs)
    if not our_noun or not their_noun or our_noun.isascii() != their_noun.isascii():
        return False
    return not (all if is_strict else any)((_mention(theirs, our_noun), _mention(ours, their_noun)))


def _find_noun(words: list[str]) -> str | None:
    """Beside Russian words, a Latin one is a brand or a series."""
    own = [word for word in words if not word.isascii()] or words
    return next((word for word in own if not _ADJECTIVE.fullmatch(word)), None)


def _mention(words: list[str], noun: str) -> bool:
    stem = noun[:_STEM]
    stems = {stem, *(name[:_STEM] for names in _SYNONYMS if any(n.startswith(stem) for n in names) for name in names)}
    return any(stem in word or stem.startswith(word) for word in words for stem in stems)


_TOKEN = re.compile(r"""[^\s;:()\[\]«»"№#]+(?: ?\(\w{1,3}\)[^\s;:()\[\]«»"№#]*)*""")  # `DS-202 (C)` is no `DS-202`.
_LABEL = re.compile(r"(?:\b(?:арт(?:икул)?|art(?:icle)?|sku|mpn|p/?n|ref)\b)[\s.:№#]*$", re.IGNORECASE)
_REFERENCE = re.compile(
    r"\b(?:для|к|под|мех(?:-м)?|необх\w*|совмест\w*|аналог\w*|вместо|взамен|замена|for|fits|replaces|instead)\b"
    r"\W*(?:\w+\W+){0,2}$",
    re.IGNORECASE,
)
_MEASURE = re.compile(
    rf"ip\d\d|(?:{_NUMBER}[xх×*/-])*{_NUMBER}(?:[кkмm]?(?:[aаvвwмmгgлl]|вт|гц|hz|ом|лм|lm)[23]?|[kк]|шт|pcs)"
    rf"|{_NUMBER}(?:[xх×*]{_NUMBER})+|\d[.,]?\d{{0,3}}|\d+000",
    re.IGNORECASE,
)
_LONGEST_ARTICLE_IN_WORDS = 3
_MOST_WORDS = 60


def list_mentions(description: str) -> Iterator[str]:
    """What may be its own article. In `Крышка для 774402`, that is another product's."""
    tokens = list(_TOKEN.finditer(description[:_LONGEST_TEXT]))[:_MOST_WORDS]
    for place, first in enumerate(tokens):
        before = description[max(first.start() - 60, 0) : first.start()]
        for last in tokens[place : place + _LONGEST_ARTICLE_IN_WORDS]:
            text = description[first.start() : last.end()].strip(".,-")
            label = _LABEL.search(text[:4]) if text[3:4] == "." else None  # `арт.774402`
            text = text[4:] if label else text
            is_like_one = (
                len(text) >= 4 and any(map(str.isdigit, text)) and not _MEASURE.fullmatch(text.replace(" ", ""))
            )
            if text and (label or _LABEL.search(before) or (is_like_one and not _REFERENCE.search(before))):
                yield text


def is_labelled(description: str, mention: str) -> bool:
    """Whether the text itself calls it an article."""
    return bool(_LABEL.search(description.partition(mention)[0][-60:]))
