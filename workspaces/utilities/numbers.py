"""Parsing numbers from URLs and hidden form fields."""


def whole_number(text: str) -> int:
    """Return the text as a non-negative integer, or 0 if it is not one."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else 0
