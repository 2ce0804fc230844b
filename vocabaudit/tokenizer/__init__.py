"""What a model's files say of its tokens.

`sources` reads them into a Vocabulary, `audit` rates that into a Profile, `checks` adds the faults of the files, and
`weights` the under-trained tokens. `catalog` has the built-in profiles. Nothing here talks to a model server.
"""
