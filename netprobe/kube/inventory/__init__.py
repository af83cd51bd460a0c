"""Reads the cluster's objects into an inventory, which keeps facts and none of the users' text."""
