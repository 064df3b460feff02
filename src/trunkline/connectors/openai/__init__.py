"""A Chat Completions or Responses endpoint as an agent."""
