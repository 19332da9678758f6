"""The code that runs inside the sandbox, which sees this folder and no other part of Tierflow.

Every script and every `query` in bash pays for its imports, so it prefers Python's built-in modules (`_socket`,
`_signal`) and imports the rest when first needed.
"""
