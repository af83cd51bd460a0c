"""Decides which components are at fault, from the routes that failed and those that didn't."""
