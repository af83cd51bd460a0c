"""Faults of the pods at either end of a call."""
