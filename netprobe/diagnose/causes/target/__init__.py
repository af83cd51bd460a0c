"""Faults of the URLs and expectations that the user names."""
