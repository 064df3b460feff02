"""What a model is given to ask with, and the reading of a question where there is no model."""
