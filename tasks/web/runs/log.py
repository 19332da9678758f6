"""Read an attempt's log page by page. A page consists of whole chunks, so it is stable while the log grows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from django.db.models import F, Func, IntegerField

from tasks.models import LogChunk

PAGE_BYTES = 32_000
MAX_HITS = 200
CONTEXT = 200


@dataclass(frozen=True)
class Hit:
    page: int
    line: int
    segments: list[str]


class Log:
    """A step's log, limited to the chunks that existed when this object was created."""

    def __init__(self, step_id: int) -> None:
        self.chunks = LogChunk.objects.filter(step=step_id).order_by("id")
        self.pages: list[list[int]] = []
        filled = PAGE_BYTES
        for pk, size in self.chunks.values_list(
            "id", Func(F("text"), function="octet_length", output_field=IntegerField())
        ):
            if filled >= PAGE_BYTES:
                self.pages.append([])
                filled = 0
            self.pages[-1].append(pk)
            filled += size

    def texts(self, first: int, count: int) -> Iterator[str]:
        """Yield the text of each page. A chunk may end mid-line, so a page includes the first line of the next."""
        pages = self.pages[first - 1 : first + count]
        chunks = dict(self.chunks.filter(id__range=(pages[0][0], pages[-1][-1])).values_list("id", "text"))
        stored = ("".join(chunks.pop(pk, "") for pk in page) for page in pages)
        pending = next(stored)
        if first > 1:
            pending = pending[pending.find("\n") + 1 :]
        for following in stored:
            cut = following.find("\n") + 1
            yield pending + following[:cut]
            pending = following[cut:]
        if len(pages) <= count:
            yield pending

    def page(self, number: int) -> str:
        return next(self.texts(number, 1))

    def search(self, text: str) -> list[Hit]:
        return list(islice(self.hits(text), MAX_HITS))

    def hits(self, text: str) -> Iterator[Hit]:
        lines_before, wanted = 0, text.lower()
        for number, page in enumerate(self.texts(1, len(self.pages)), 1):
            for offset, line in enumerate(page.split("\n") if wanted in page.lower() else (), 1):
                if (at := line.lower().find(wanted)) >= 0:
                    excerpt = line[max(at - CONTEXT, 0) : at + len(text) + CONTEXT]
                    yield Hit(number, lines_before + offset, marked(excerpt, text))
            lines_before += page.count("\n")


def marked(text: str, wanted: str) -> list[str]:
    """Split the text into segments, of which every second one is a match."""
    return re.split(f"({re.escape(wanted)})", text, maxsplit=MAX_HITS, flags=re.IGNORECASE) if wanted else [text]
