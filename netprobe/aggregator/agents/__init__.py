"""The agents' connections, and the plan that each is given."""
