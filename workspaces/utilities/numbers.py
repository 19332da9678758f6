"""Numbers in addresses and in fields that the page itself wrote."""


def whole_number(text: str) -> int:
    """0 for anything else."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else 0
