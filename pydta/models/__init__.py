"""One module a model: data, design, engine, result."""
