"""The tool loop: parallel calls, budgets, approvals and history."""
