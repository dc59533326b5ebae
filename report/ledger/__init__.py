"""The ledger: one line for each run, and what earlier runs mean for this one."""

LEDGER_NAME = "signoff-ledger.jsonl"
