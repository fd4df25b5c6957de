"""Levels over time, and the alerts that they and the schedules raise."""
