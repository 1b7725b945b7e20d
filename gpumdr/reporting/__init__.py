"""A result for people to read: prose, figures and the HTML page."""
