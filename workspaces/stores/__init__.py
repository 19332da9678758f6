"""Places outside Tierflow that hold files. Each kind is one module, and imports its library only there."""
