"""Find a known sensitive value again, replace it with a marker or a ref, and put it back.

`detect` decides what is sensitive; this package only handles the result. `leaves` lists the strings of a
memory, and `matcher` finds a value in them however it is spelt. `withholding` replaces values with markers,
`putting_back` restores them after an edit, and `refs` gives each a name that a tool can be passed. `scrubber`
removes them from what the tool returns. Recall, guarded tools, `run`, `redact` and `find` all use this code,
so what one of them hides, none of the others shows.
"""
