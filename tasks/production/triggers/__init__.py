"""Starting DTPs on events.

An event is stored in the transaction that moves its trigger past it, and is given its run in another. So a crash or a
second scheduler can neither lose one nor repeat it.
"""
