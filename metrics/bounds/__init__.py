"""How the rows were drawn, and the bounds that follow."""
