"""Generated data, many fits at once, and simulation studies."""
