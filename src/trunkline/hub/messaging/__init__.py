"""What the doors to Slack and Teams keep in the hub: links, conversations, prompts and jobs."""
