"""Hiding secrets in logs and errors."""

import re
from collections.abc import Collection, Iterator

from variables.spellings import spellings

MASK = "***"
# So many characters of a secret in a row are hidden, even without the rest.
FRAGMENT = 8
# The most that a stream holds back while it waits for a possible secret to go on.
MAX_HELD = 1024

Span = tuple[int, int]


class _View:
    """Looks for texts while passing over some characters, in both the text sought and the text searched."""

    def __init__(self, counted: str) -> None:
        self._counted = re.compile(counted, re.DOTALL)
        self._runs = re.compile(f"{counted}+", re.DOTALL)
        self._short: set[str] = set()
        self._fragments: set[str] = set()
        self._halves: set[str] = set()
        self._beginnings: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._short or self._fragments)

    def add(self, text: str, *, shortest: int) -> bool:
        """Seeks a text from now on, unless too little of it counts to tell it from chance."""
        text = self._skeleton(text)
        if len(text) < shortest:
            return False
        sought = _windows(text, FRAGMENT) or {text}
        (self._short if len(text) < FRAGMENT else self._fragments).update(sought)
        self._halves |= _windows(text, FRAGMENT // 2)
        self._beginnings.update(part[:length] for part in sought for length in range(1, len(part)))
        return True

    def find(self, text: str) -> list[Span]:
        found = list(self._matches(self._skeleton(text)))
        offsets = self._offsets(text, 0) if found else []
        return [(offsets[start], offsets[end - 1] + 1) for start, end in found]

    def undecided(self, text: str) -> int:
        """The offset from which the end of the text may be the beginning of something sought."""
        offsets = self._offsets(text, max(0, len(text) - MAX_HELD))[1 - FRAGMENT :]
        ending = "".join(text[offset] for offset in offsets)
        return next((offset for index, offset in enumerate(offsets) if ending[index:] in self._beginnings), len(text))

    def _skeleton(self, text: str) -> str:
        return "".join(self._runs.findall(text))

    def _offsets(self, text: str, start: int) -> list[int]:
        return [match.start() for match in self._counted.finditer(text, start)]

    def _matches(self, skeleton: str) -> Iterator[Span]:
        for sought in self._short:
            start = -1
            while (start := skeleton.find(sought, start + 1)) >= 0:
                yield start, start + len(sought)
        # Every fragment covers one of these probes, so most of the text needs no closer look.
        half = FRAGMENT // 2
        for probe in range(0, len(skeleton), half):
            if skeleton[probe : probe + half] in self._halves:
                for start in range(max(0, probe - half + 1), probe + 1):
                    if skeleton[start : start + FRAGMENT] in self._fragments:
                        yield start, start + FRAGMENT


def _windows(text: str, length: int) -> set[str]:
    return {text[start : start + length] for start in range(len(text) - length + 1)}


class Masker:
    """Replaces secrets, however they are spelled, by ***. One masker follows one stream; `mask` stands apart."""

    def __init__(self, secrets: Collection[str]) -> None:
        self._views = _views(secrets) if secrets else []
        self._held = ""
        self._held_secret = 0  # How much of the held text is already known to be secret.
        self._after_mask = False

    def mask(self, text: str) -> str:
        """A complete text with its secrets hidden."""
        return _hide(text, self._find(text), after_mask=False)[0]

    def feed(self, chunk: str) -> str:
        """What can be shown after one more chunk. An end that may begin a secret is held back."""
        if not self._views:
            return chunk
        text = self._held + chunk
        return self._release(text, min(view.undecided(text) for view in self._views))

    def flush(self) -> str:
        """Ends the stream, and gives what was held back."""
        shown = self._release(self._held, len(self._held))
        self._after_mask = False
        return shown

    def _find(self, text: str) -> list[Span]:
        return [span for view in self._views for span in view.find(text)]

    def _release(self, text: str, cut: int) -> str:
        spans = [(0, self._held_secret), *self._find(text)]
        spans = [(start, end) for start, end in spans if start < end and (start < cut or start == 0)]
        self._held = text[cut:]
        self._held_secret = max([0, *(end - cut for _, end in spans)])
        if cut == 0:
            return ""
        shown, self._after_mask = _hide(text[:cut], spans, after_mask=self._after_mask)
        return shown


def _views(secrets: Collection[str]) -> list[_View]:
    exact, unquoted, alphanumeric = _View("."), _View(r"""[^\s'"\\]"""), _View(r"[^\W_]")
    for secret in filter(None, secrets):
        for spelling in spellings(secret):
            alphanumeric.add(spelling, shortest=6)
            # The exact view also takes in the quotes and spaces at a secret's edges, which the others pass over.
            if not unquoted.add(spelling, shortest=3) or re.search(r"""^[ '"\\]|[ '"\\]$""", secret):
                exact.add(spelling, shortest=1)
    return [view for view in (exact, unquoted, alphanumeric) if view]


def _hide(text: str, spans: list[Span], *, after_mask: bool) -> tuple[str, bool]:
    """Puts one mask for spans that touch, and says whether the result ends in a mask."""
    parts, done = [], 0
    for start, end in sorted(spans):
        if start > done or not after_mask:
            parts += [text[done:start], MASK]
        done, after_mask = max(done, end), True
    return "".join([*parts, text[done:]]), after_mask and done >= len(text)
