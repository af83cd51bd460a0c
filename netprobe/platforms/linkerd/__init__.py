"""Linkerd: its proxy, its policy objects and its counters."""
