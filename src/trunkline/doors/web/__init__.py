"""The web pages: templates, what they load, and Markdown."""
