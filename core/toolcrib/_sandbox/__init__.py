"""Confining a program with bubblewrap. Start reading at `sandbox`.

`protected` and `git` say which paths must stay as they are. `layout` turns the paths into mounts,
with `trails` to follow links and `placeholders` to occupy missing names. `bubblewrap` writes the
options, and `launch` and `programs` explain why a program did not start.
"""
