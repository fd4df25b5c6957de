"""`fcd match` checks its sources, lines their columns up, and makes entities and golden records."""
