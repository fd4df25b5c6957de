"""Rule sets are modelled as they are written: their parts, and the document that holds them."""
