"""A SIMULATED cluster of any size: its objects, network, API server and agents. None of it imports netprobe."""
