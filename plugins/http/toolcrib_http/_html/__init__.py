"""HTML as text for a model.

`tree` parses the markup, and `render` turns the tree into blocks of text, with the help of `writer`,
`tables` and `notation`. The page view is all of those blocks, and `extract` picks the main view's.
Both functions here run in a child process, where their time and memory are limited.
"""

from toolcrib_http._html.extract import main_content
from toolcrib_http._html.render import whole_page

__all__ = ["main_content", "whole_page"]
