"""The installed server, which turns the agents' results into snapshots and incidents."""
