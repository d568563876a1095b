"""Converting HTML to text for a model.

- `tree` parses the markup.
- `render` turns the tree into blocks of text, using `writer`, `tables`, `notation` and `pictures`.
  The `page` view is all of those blocks.
- `extract` picks the blocks of the `main` view, using `outline` and `notes`. `indexes` recognizes
  the pages that have no main content.
- `flat` is the fallback for a page that is too complex for a tree.
- `views` runs these in a child process, where their time and memory are limited.
"""
