"""Reads a line of CSV whose writer did not double the quotes in its texts, as in `"Щит "Мини" белый"`."""

import re


class Quotes:
    """The csv module drops some such quotes, and may take a delimiter after one for text."""

    def __init__(self, delimiter: str, quote: str) -> None:
        self._delimiter, self._quote = delimiter, quote
        gap, mark = re.escape(delimiter), re.escape(quote)
        quoted = f" *+{mark}(?:[^{mark}]++|{mark}{mark})*+{mark} *+"
        cell = f"(?:{quoted}| *+(?!{mark})[^{gap}]*+)"
        self._sound_cell = re.compile(quoted)
        self._sound_line = re.compile(f"{cell}(?:{gap}{cell})*+\\s*")

    def mend(self, line: str, width: int) -> list[str] | None:
        """None if the line is sound, or if its delimiters alone do not give it `width` cells."""
        if line.count(self._delimiter) != width - 1 or self._sound_line.fullmatch(line):
            return None
        return [self._unquote(cell.strip()) for cell in line.split(self._delimiter)]

    def _unquote(self, cell: str) -> str:
        if self._sound_cell.fullmatch(cell):
            return cell[1:-1].replace(self._quote * 2, self._quote)
        return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == self._quote else cell
