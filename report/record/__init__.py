"""What is stored: formats, the ledger, folders, the archive, and checking them."""
