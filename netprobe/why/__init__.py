"""One call, step by step. It narrows an inventory to a question, and reads the route off an ordinary survey."""
