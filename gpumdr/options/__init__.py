"""Every option, declared once for the command line, config files and Python, in a small group for each stage.

Nothing heavy is imported in this package, because `--help` is built from it. In a group, `None` means not given,
so that an option that does not apply can be refused.
"""
