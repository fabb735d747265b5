"""Times objects for several CPUs at once, and WebAssembly, beside native objects."""
