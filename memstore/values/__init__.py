"""What the store does with a value once it is known: find it again, mark its place, and take it out.

`detect` decides what is sensitive. This package decides nothing of the kind, and so lies below it. It
holds the one matcher that finds a known value in text however it is spelt, the one walker of the strings
in a JSON value, and the one merge of overlapping spans. Withholding, a guarded tool's result, `run`,
`redact` and `find` all use them, so that what one of them hides, none of the others shows.
"""
