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
