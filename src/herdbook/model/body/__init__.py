"""The merge of two edits to a body, as the Markdown document that it is.

`tree` and `sentences` read each version. `matching` finds what became of each part of the base.
`disputes` and `doubts` find contradictions, `placing` and `ordering` combine the sides, `code` vets
fenced code, and `rendering` writes the result. `folding` keeps a long body's unchanged stretches
out of all that.
"""
