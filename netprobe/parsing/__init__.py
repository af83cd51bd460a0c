"""Turns YAML, JSON and Kubernetes objects into typed values, and says where a mistake in them stands."""
