"""The kinds of agent that a hub can call. `kinds` lists them, and `base` says what each must do."""
