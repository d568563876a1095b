"""HTML as text for a model.

`tree` parses the markup, and `render` turns the tree into blocks of text, with the help of
`writer`, `tables`, `notation` and `pictures`. The page view is all of those blocks. `extract` picks
those of the main view with `outline` and `notes`, unless `indexes` finds that the page has none.
`views` runs both in a child process, where their time and memory are limited.
"""
