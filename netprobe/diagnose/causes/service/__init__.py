"""Faults of Services, and of the proxies that implement them."""
