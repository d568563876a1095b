"""Running calls. Start reading at `pipeline.py`; `executor.py` is the public API."""
