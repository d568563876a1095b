"""The text of PDFs. `reading.py` sets the limits, and `extraction.py` runs in a child process."""
