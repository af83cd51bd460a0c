"""Calls and probes go in; judged routes, and the graph of what they depend on, come out."""
