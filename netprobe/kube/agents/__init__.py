"""Starts a survey's agents, and reaches them through exec."""
