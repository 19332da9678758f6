"""How the apps above this one take part in the deactivation of an account."""

from django.dispatch import Signal

user_deactivated = Signal()
"""Sent with `actor` and `user`, in the transaction that deactivates."""
dependent_work_wanted = Signal()
"""Sent with `user`. Receivers return one line for each piece of work that runs only with that user's permissions."""
