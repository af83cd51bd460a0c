"""What the aggregator serves: reports, pages and metrics."""
