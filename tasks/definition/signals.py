"""Signals that tell higher layers about a saved definition."""

from django.dispatch import Signal

dtp_saved = Signal()
"""Sent with `actor` and `dtp`, inside the transaction that changed the DTP's own document."""
