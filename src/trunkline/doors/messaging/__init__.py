"""What Slack and Teams share: who is asking, threads, audience, approvals and durable delivery."""
