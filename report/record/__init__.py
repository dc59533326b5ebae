"""What is stored: format 3 and its upgrades, policy.json, the threshold tables and the folder."""
