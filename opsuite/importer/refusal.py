"""Why a module is not read, and where in its file the cause stands."""

import re
from collections.abc import Sequence

from opsuite.errors import InputError


class Refused(InputError):
    def __init__(self, cause: str, line: int | None = None, words: Sequence[str] = ()):
        """Where the line is not known, it is the one that has the first of `words`, and the most of the others."""
        super().__init__(cause[:400])
        self._line = line
        self._words = [word.replace("-", "_") for word in words]

    @classmethod
    def by_parser(cls, error: Exception, pattern: str) -> "Refused":
        """`pattern` finds the line and the cause in the parser's message."""
        if found := re.search(pattern, str(error)):
            return cls(found[2], int(found[1]))
        return cls(" ".join(str(error).split()))

    def in_file(self, name: str, text: str = "") -> InputError:
        line = self._line or self._line_with_words(text)
        return InputError(f"{name}:{line}: {self}" if line else f"{name}: {self}")

    def _line_with_words(self, text: str) -> int | None:
        scores = {}
        # HLO spells with hyphens what MLIR spells with underscores.
        for number, line in enumerate(text.replace("-", "_").split("\n"), 1):
            if self._words and self._words[0] in line and not line.lstrip().startswith(("//", "HloModule")):
                scores[number] = sum(word in line for word in self._words)
        return max(scores, key=scores.__getitem__, default=None)
