"""Numbers as people write them."""

import re
from decimal import Decimal

SPACES = " '’\u00a0\u202f\u2009"
DRESSED = re.compile(
    r"(?P<open>\()?(?P<sign>[-+−])?(?P<before>[$€£¥₹])?\s?(?(sign)|(?P<inner>[-−])?)"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,{SPACES}]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]{{1,4}})?"
    r"(?(sign)|(?(inner)|(?(open)|(?P<trailing>-)?)))(?(before)|\s?(?P<after>[$€£¥₹])?)(?(open)\))"
)
SPECIAL = re.compile(r"nan|[-+]?inf(inity)?", re.IGNORECASE)
FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋", "0123456789.,-+")
MAX_DIGITS = 16_000


def _digits(decimal: str, grouping: str) -> re.Pattern[str]:
    # Groups of two, before the last one, are Indian.
    grouped = rf"[1-9]\d{{0,2}}(?P<mark>[{grouping}{SPACES}])(?:\d{{3}}(?P=mark))*\d{{3}}"
    return re.compile(
        rf"(?P<whole>\d*|{grouped}|[1-9]\d?(?:{grouping}\d\d)+{grouping}\d{{3}})(?:{decimal}(?P<part>\d*))?"
    )


DIGITS = {".": _digits(r"\.", ","), ",": _digits(",", r"\.")}
NO_MARKS = str.maketrans("", "", f".,{SPACES}")


def read_number(text: str) -> dict[str, Decimal]:
    """What the text means with each decimal mark under which it means anything."""
    text = text.translate(FULL_WIDTH)
    if len(text) > MAX_DIGITS or not (dressed := DRESSED.fullmatch(text)):
        return dict.fromkeys(DIGITS, Decimal(text)) if text.isascii() and SPECIAL.fullmatch(text) else {}
    has_minus = dressed["sign"] in ("-", "−") or dressed["inner"] or dressed["trailing"]
    if dressed["open"] and has_minus:
        return {}
    sign, exponent = "-" if has_minus or dressed["open"] else "", dressed["exponent"] or ""
    return {
        mark: Decimal(f"{sign}0{found['whole'].translate(NO_MARKS)}.{found['part'] or ''}{exponent}")
        for mark, pattern in DIGITS.items()
        if (found := pattern.fullmatch(dressed["digits"])) and not (exponent and not found["whole"].isdigit())
    }


def currency_of(text: str) -> str:
    found = re.search(r"[$€£¥₹]", text)
    return found[0] if found else ""
