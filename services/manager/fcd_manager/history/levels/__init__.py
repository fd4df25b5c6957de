"""A feed's levels and volume over time."""
