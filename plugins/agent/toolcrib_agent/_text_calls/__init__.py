"""Calls that a model wrote into its text, because its server did not recognise them.

Start reading at `recovery.py`. `syntaxes.py` has the table of the model families' syntaxes.
"""
