"""Faults of the network between nodes, and out of the cluster."""
