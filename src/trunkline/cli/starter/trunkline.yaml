# Every key is optional. ${NAME} reads the environment.

# Without a model, local matching picks the agents.
# model: ollama:llama3.2

# One local user and no sign-in. Remove this line to have accounts.
auth: {mode: none}

assistant:
  instructions: |
    Be brief and friendly.

agents:
  - import: units:agent  # the specialist in units.py, run in the hub's process
  # - url: https://agents.example.com/orders
  #   auth: {type: bearer, token: "${ORDERS_TOKEN}"}
