"""How suppliers spell one article, or one brand, in several ways."""

import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple, Self

# `ingest.make_article_key` must drop at least as much as these do, or the products would never meet.
_LOOK_ALIKES = str.maketrans("АВЕЁКМНОРСТХ×,\u2010\u2011\u2013\u2014\u2212", "ABEEKMHOPCTXX.-----")
_PUNCTUATION = re.compile(r"""[\s_"'«»-]|(?<![0-9])\.|\.(?![0-9])""")
_DIGITS = re.compile("[0-9]+")
_BETWEEN_DIGITS = re.compile(r"(?<=[0-9])[\s_-]+(?=[0-9])")
_BRACKETS = re.compile(r"([^()]+)\(([^()]+)\)\s*")
_SOUNDS = str.maketrans("АБВГДЕЁЖЗИЙКЛМНОПРСТУФХЦЧШЩЫЭЮЯ", "ABVGDEEJZIIKLMNOPRSTUFHCCSSYEUA", "ЪЬ ")
_LEAST_LIKENESS = 0.6
_WORD = re.compile(r"[^\W\d_]+|\d+(?:[.,]\d+)?")
_STEM = 4
_MAX_WORDS_IN_A_BRAND = 3
_LONGEST_NAME = 500
_WORD_OF_A_NAME = re.compile(r"""[^\s,;/()«»"“”]+""")
_KILOWATTS = re.compile(r"(?<=\d) ?кВт\b")  # A brand is spelt so too.
_USES = ("для", "под")
_NOT_ITS_OWN = re.compile(r"\b(аналог|замена|совмест|для\b|под\b|for\b|fits\b|compatible|replace|copy)", re.IGNORECASE)


def squeeze(text: str) -> str:
    """Without letter case or punctuation, but for decimal points and slashes."""
    return _PUNCTUATION.sub("", text.upper().translate(_LOOK_ALIKES))


_NO_ARTICLE = {"", *map(squeeze, ("0", "нет", "б/н", "б/а", "н/д", "без артикула", "n/a", "none", "null", "#N/A"))}
_NO_BRAND = _NO_ARTICLE | {
    *map(squeeze, ("no name", "no brand", "generic", "unknown", "other", "без бренда", "нет бренда", "без марки")),
    *map(squeeze, ("не указан", "не определен", "прочие", "прочее", "разное", "Россия", "Китай", "China")),
}


class ArticleKeys(NamedTuple):
    """An article, from its strictest spelling to its loosest."""

    as_written: str
    in_any_case: str
    without_punctuation: str
    without_zeros: str


def normalize_article(text: str) -> ArticleKeys:
    in_any_case = text.strip().upper().translate(_LOOK_ALIKES)
    squeezed = _PUNCTUATION.sub("", in_any_case)
    without_zeros = squeezed.lstrip("0") if _DIGITS.fullmatch(squeezed) else squeezed
    return ArticleKeys(text.strip(), in_any_case, squeezed, without_zeros)


def is_placeholder(article: ArticleKeys) -> bool:
    return article.without_zeros in _NO_ARTICLE


def are_grouped_alike(first: ArticleKeys, second: ArticleKeys) -> bool:
    """A supplier may leave out the gaps between digits, but does not move them: `1-25` may be `125`, never `12-5`."""
    if first.in_any_case == second.in_any_case:
        return True
    one, other = _find_gaps(first), _find_gaps(second)
    return one <= other or other <= one


def _find_gaps(article: ArticleKeys) -> set[int]:
    """Counted from the end, which lost zeros do not move."""
    parts = _BETWEEN_DIGITS.split(article.in_any_case)
    return set(accumulate(len(squeeze(part)) for part in reversed(parts[1:])))


def sound_alike(first: str, second: str) -> bool:
    """Whether one name is in Cyrillic and the other is how it is written in Latin letters, or nearly."""
    first, second = first.upper(), second.upper()
    sounds = first.translate(_SOUNDS), second.translate(_SOUNDS)
    return first.isascii() != second.isascii() and SequenceMatcher(None, *sounds).ratio() >= _LEAST_LIKENESS


def _list_words(name: str | None) -> set[str]:
    return {word.replace(",", ".") for word in _WORD.findall((name or "").upper())}


def name_two_things(first: str | None, second: str | None) -> bool:
    """Of one supplier's names: each has a word or a number that the other lacks, as `5 W` and `50 W` do."""
    one, other = _list_words(first), _list_words(second)
    return not (one <= other or other <= one)


def names_disagree(first: str | None, second: str | None) -> bool:
    """Of two suppliers' names: they are in one alphabet, and have no word or number in common, however abridged."""
    one, other = ({word[:_STEM] for word in _list_words(name) if len(word) > 1} for name in (first, second))
    alphabets = [{all(map(str.isascii, words))} for words in (one, other) if any(map(str.isalpha, words))]
    if len(alphabets) < 2 or alphabets[0] != alphabets[1]:
        return False
    return not any(a == b or (a.isalpha() and (a.startswith(b) or b.startswith(a))) for a in one for b in other)


class Brands:
    """The names that each brand goes by."""

    def __init__(self, aliases: Mapping[str, str]) -> None:
        self.aliases = {squeeze(alias): squeeze(brand) for alias, brand in aliases.items() if squeeze(alias)}
        self._names: dict[str | None, tuple[str, ...]] = {None: ()}

    @classmethod
    def from_config(cls, brand_aliases: Mapping[str, Sequence[str]]) -> Self:
        return cls({alias: brand for brand, aliases in brand_aliases.items() for alias in aliases})

    def name(self, brand: str | None) -> tuple[str, ...]:
        """`IEK (ИЭК)` is also `IEK` and `ИЭК`, but `Bosch (copy)` is not `Bosch`. "No name" has no names."""
        if brand not in self._names:
            self._names[brand] = self._list_names(brand or "")
        return self._names[brand]

    def find_in(self, name: str | None) -> set[str]:
        """Every brand that a product's name might hold. One after `for` or `аналог` is another product's."""
        text = _KILOWATTS.sub("", (name or "")[:_LONGEST_NAME])
        found = _NOT_ITS_OWN.search(text)
        words = _WORD_OF_A_NAME.findall(text[: found.start()] if found else text)
        sizes = range(1, _MAX_WORDS_IN_A_BRAND + 1)
        names = ["".join(words[n : n + size]) for n in range(len(words)) for size in sizes]
        names += [word.rpartition("-")[2] for word in words if any(map(str.isdigit, word))]  # `340010-КЭАЗ`
        # But in `Коробка для стен 80x80 IEK`, the last word is the maker's. So is one in brackets.
        if found and found[1].lower() in _USES:
            rest = text[found.end() :]
            if any(later.lower() not in _USES for later in _NOT_ITS_OWN.findall(rest)):
                rest = ""
            names += [*rest.split()[_MAX_WORDS_IN_A_BRAND - 1 :][-1:], *re.findall(r"\(([^()]+)\)", rest)]
        return set(map(self._resolve, names))

    def _list_names(self, brand: str) -> tuple[str, ...]:
        names = [self._resolve(brand)]
        if brackets := _BRACKETS.fullmatch(brand):
            outer, inner = map(self._resolve, brackets.groups())
            if outer == inner or sound_alike(*brackets.groups()):
                names += [outer, inner]
            elif outer in _NO_BRAND:
                return ()
        return tuple(name for name in dict.fromkeys(names) if name not in _NO_BRAND)

    def _resolve(self, name: str) -> str:
        squeezed = squeeze(name)
        return self.aliases.get(squeezed, squeezed)
