"""The application's map: who calls whom. The page, the picture and the Mermaid graph all draw it.

`graph` makes its boxes and calls, `folding` cuts them down to a view that can be read, and `placing` lays that out
in the four steps of a layered drawing: `layers`, `columns`, `ordering` and `heights`.
"""
