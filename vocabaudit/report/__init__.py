"""Turns a command's result into text. Nothing here prints.

    interface.py   what a renderer is
    registry.py    which formats each command has
    formats/       the renderers
    view.py        escaping, colour and layout
    words.py       the sentences that formats share; *_words.py have those of other commands than scan
    explain.py     what a finding is to each of its models
    ranking.py     the order of files for a person, by their kinds and their history
    outline.py     what to show when there is little room
    advice.py      what to do next; commands.py builds the commands, from the run's arguments (invocation.py)
    cures.py       the advice that depends on where a fault lies
    recognise.py   whether a file is an earlier report

To add a format, write a function such as `render_scan(report, view)` in a new module of formats/ (paths.py is the
shortest example), and register it in registry.py. `--format` then offers it.
"""
