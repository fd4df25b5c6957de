"""The entities' pages keep the sets, review their unsure pairs, and show each entity."""
