"""Plugins and configuration. Start reading at `assembly.py`."""
