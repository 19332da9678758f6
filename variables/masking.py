"""Hides secrets in logs and error messages."""

import re
from collections.abc import Collection, Iterator

from variables.spellings import spellings

MASK = "***"
# This many consecutive characters of a secret are hidden, even if the rest of it is absent.
FRAGMENT = 8
# The maximum number of characters that a stream buffers while a possible secret is incomplete.
MAX_BUFFERED = 1024

Span = tuple[int, int]


class _Matcher:
    """Searches for texts while ignoring some characters, both in those texts and in the text that is searched."""

    def __init__(self, counted: str) -> None:
        self._counted = re.compile(counted, re.DOTALL)
        self._runs = re.compile(f"{counted}+", re.DOTALL)
        self._short: set[str] = set()
        self._fragments: set[str] = set()
        self._halves: set[str] = set()
        self._prefixes: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._short or self._fragments)

    def add(self, text: str, *, shortest: int) -> bool:
        """Add a text to search for. Return False if it is so short that it could match by chance."""
        text = self._significant_text(text)
        if len(text) < shortest:
            return False
        patterns = _windows(text, FRAGMENT) or {text}
        (self._short if len(text) < FRAGMENT else self._fragments).update(patterns)
        self._halves |= _windows(text, FRAGMENT // 2)
        self._prefixes.update(pattern[:length] for pattern in patterns for length in range(1, len(pattern)))
        return True

    def find(self, text: str) -> list[Span]:
        found = list(self._matches(self._significant_text(text)))
        offsets = self._offsets(text, 0) if found else []
        return [(offsets[start], offsets[end - 1] + 1) for start, end in found]

    def possible_match_start(self, text: str) -> int:
        """Return the offset from which the end of the text could be the start of a match."""
        offsets = self._offsets(text, max(0, len(text) - MAX_BUFFERED))[1 - FRAGMENT :]
        ending = "".join(text[offset] for offset in offsets)
        return next((offset for index, offset in enumerate(offsets) if ending[index:] in self._prefixes), len(text))

    def _significant_text(self, text: str) -> str:
        return "".join(self._runs.findall(text))

    def _offsets(self, text: str, start: int) -> list[int]:
        return [match.start() for match in self._counted.finditer(text, start)]

    def _matches(self, significant: str) -> Iterator[Span]:
        for pattern in self._short:
            start = -1
            while (start := significant.find(pattern, start + 1)) >= 0:
                yield start, start + len(pattern)
        # Every fragment covers one of these probes, so most of the text needs no closer look.
        half = FRAGMENT // 2
        for probe in range(0, len(significant), half):
            if significant[probe : probe + half] in self._halves:
                for start in range(max(0, probe - half + 1), probe + 1):
                    if significant[start : start + FRAGMENT] in self._fragments:
                        yield start, start + FRAGMENT


def _windows(text: str, length: int) -> set[str]:
    return {text[start : start + length] for start in range(len(text) - length + 1)}


class Masker:
    """Replaces secrets, in any common encoding, with ***.

    `feed` and `flush` process one stream. `mask` is independent of that stream.
    """

    def __init__(self, secrets: Collection[str]) -> None:
        self._matchers = _matchers(secrets) if secrets else []
        self._buffer = ""
        self._buffered_secret = 0  # The length of the buffered text that is known to be secret.
        self._after_mask = False

    def mask(self, text: str) -> str:
        """Return a complete text with its secrets hidden."""
        return _hide(text, self._find(text), after_mask=False)[0]

    def feed(self, chunk: str) -> str:
        """Add a chunk, and return the text that is safe to show. An ending that may start a secret is buffered."""
        if not self._matchers:
            return chunk
        text = self._buffer + chunk
        return self._release(text, min(matcher.possible_match_start(text) for matcher in self._matchers))

    def flush(self) -> str:
        """End the stream, and return the buffered text with its secrets hidden."""
        shown = self._release(self._buffer, len(self._buffer))
        self._after_mask = False
        return shown

    def _find(self, text: str) -> list[Span]:
        return [span for matcher in self._matchers for span in matcher.find(text)]

    def _release(self, text: str, cut: int) -> str:
        spans = [(0, self._buffered_secret), *self._find(text)]
        spans = [(start, end) for start, end in spans if start < end and (start < cut or start == 0)]
        self._buffer = text[cut:]
        self._buffered_secret = max([0, *(end - cut for _, end in spans)])
        if cut == 0:
            return ""
        shown, self._after_mask = _hide(text[:cut], spans, after_mask=self._after_mask)
        return shown


def _matchers(secrets: Collection[str]) -> list[_Matcher]:
    exact, unquoted, alphanumeric = _Matcher("."), _Matcher(r"""[^\s'"\\]"""), _Matcher(r"[^\W_]")
    for secret in filter(None, secrets):
        for spelling in spellings(secret):
            alphanumeric.add(spelling, shortest=6)
            # The exact matcher also covers quotes and spaces at a secret's edges, which the others ignore.
            if not unquoted.add(spelling, shortest=3) or re.search(r"""^[ '"\\]|[ '"\\]$""", secret):
                exact.add(spelling, shortest=1)
    return [matcher for matcher in (exact, unquoted, alphanumeric) if matcher]


def _hide(text: str, spans: list[Span], *, after_mask: bool) -> tuple[str, bool]:
    """Return the text with the spans masked, and whether it ends in a mask. Adjacent spans share one mask."""
    segments, done = [], 0
    for start, end in sorted(spans):
        if start > done or not after_mask:
            segments += [text[done:start], MASK]
        done, after_mask = max(done, end), True
    return "".join([*segments, text[done:]]), after_mask and done >= len(text)
