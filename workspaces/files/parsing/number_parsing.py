"""Parsing numbers in the formats that people use."""

import re
from decimal import Decimal

SPACES = " '’\u00a0\u202f\u2009"
CURRENCY = re.compile(
    r"\s?((?:US|AU?|CA?|NZ|HK|S|R)?\$|[€£¥₹₽₺₩₪₴฿]|(?<![^\W\d])(?:USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|HKD|SGD|INR|SEK|NOK"
    r"|DKK|PLN|CZK|HUF|RON|TRY|BRL|MXN|ZAR|AED|KRW|kr|zł|Kč)(?![^\W\d]))\s?"
)
FORMATTED_NUMBER = re.compile(
    r"(?P<open>\(\s?)?(?P<sign>[-+−])?\s?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,{SPACES}]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]{{1,4}})?"
    r"(?(sign)|(?(open)|(?P<trailing>-)?))(?(open)\s?\))"
)
MISSING_WORDS = ("NA", "N/A", "n/a", "NULL", "null", "NaN", "None", "\\N", "-")
"""Words that programs commonly write for a missing number."""
SPECIAL = re.compile(r"nan|[-+]?inf(inity)?", re.IGNORECASE)
FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋", "0123456789.,-+")
MAX_DIGITS = 16_000


def _digits(decimal: str, grouping: str) -> re.Pattern[str]:
    # Indian numbers have groups of two digits before the last group.
    grouped = rf"[1-9]\d{{0,2}}(?P<mark>[{grouping}{SPACES}])(?:\d{{3}}(?P=mark))*\d{{3}}"
    return re.compile(
        rf"(?P<whole>\d*|{grouped}|[1-9]\d?(?:{grouping}\d\d)+{grouping}\d{{3}})(?:{decimal}(?P<fraction>\d*))?"
    )


DIGITS = {".": _digits(r"\.", ","), ",": _digits(",", r"\.")}
NO_MARKS = str.maketrans("", "", f".,{SPACES}")


def read_number(text: str) -> dict[str, Decimal]:
    """Return the text's value for each decimal mark with which it is valid."""
    text = text.translate(FULL_WIDTH)
    if len(text) > MAX_DIGITS or not (number := FORMATTED_NUMBER.fullmatch(_without_currency(text))):
        return dict.fromkeys(DIGITS, Decimal(text)) if text.isascii() and SPECIAL.fullmatch(text) else {}
    has_minus = number["sign"] in ("-", "−") or number["trailing"]
    if number["open"] and has_minus:
        return {}
    sign, exponent = "-" if has_minus or number["open"] else "", number["exponent"] or ""
    return {
        mark: Decimal(f"{sign}0{found['whole'].translate(NO_MARKS)}.{found['fraction'] or ''}{exponent}")
        for mark, pattern in DIGITS.items()
        if (found := pattern.fullmatch(number["digits"])) and not (exponent and not found["whole"].isdigit())
    }


def _without_currency(text: str) -> str:
    """Remove a currency that appears outside the digits, as in -$7, $(7), (7 €) or 7- EUR."""
    if not (found := CURRENCY.search(text)):
        return text
    before, after = text[: found.start()], text[found.end() :]
    is_outside = re.fullmatch(r"[-+−(]*", before) or re.fullmatch(r"[-)]*", after)
    return (before + after).strip() if is_outside else text


def currency_of(text: str) -> str:
    found = CURRENCY.search(text)
    return found[1] if found else ""
