"""A sweep's rows as tables, with what a reader must know to trust them."""
