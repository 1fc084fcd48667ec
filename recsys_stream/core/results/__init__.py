"""Lists leave the engine, as published records or as answers to a question."""
