"""Reading attached files, so that a model can be shown them."""
