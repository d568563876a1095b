"""Loading plugins into one registry. Start reading at `assembly.py`."""
