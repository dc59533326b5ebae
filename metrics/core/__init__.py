"""What every statistic is made of: cases, counts, policies, costs, measures and estimates."""
