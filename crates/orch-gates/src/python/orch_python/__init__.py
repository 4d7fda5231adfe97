"""Sets up Python in a workspace, on Python 3.7 or later and with only the standard library.

There are two steps, each with a `main`. `borrow` makes a virtualenv that sees the user's packages,
and `install` adds what the project declares. Both start in the workspace.
"""
