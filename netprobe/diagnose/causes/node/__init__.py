"""Faults of one node: its host, its kubelet and its CNI plugin."""
