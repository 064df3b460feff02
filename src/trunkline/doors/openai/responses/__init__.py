"""OpenAI's Responses API, on the same turns as its chat completions."""
