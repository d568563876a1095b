"""Running other people's functions in threads and tasks, under a deadline.

This package knows nothing about tools. Start reading at `invoke.py`.
"""
