"""One run from the inside: asking the model, and running what it asks for."""
