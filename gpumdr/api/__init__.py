"""The public verbs as Python users call them: typed, and with options in messages spelled as keywords."""
