"""The page's sections.

A module's `prepare_section` submits its queries and returns a function that builds the section from a FigureWriter, or
returns None if the study lacks the tables. The explorer has no queries of its own, and only builds its section.
"""
