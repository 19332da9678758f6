"""What all parts of a definition share: places in its document, errors at those places, and forms that mirror it."""
