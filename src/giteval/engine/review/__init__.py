"""People's rulings, and the conflicts between them."""
