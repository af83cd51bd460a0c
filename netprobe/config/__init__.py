"""Parses the configuration: targets, expectations and waivers. The command line and the aggregator both read it."""
