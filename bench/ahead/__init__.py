"""Times compiled objects beside the JIT, with fixed and with symbolic sizes."""
