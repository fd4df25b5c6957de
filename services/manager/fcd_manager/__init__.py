"""FCD.Manager is the facade that admits, routes and delivers messages.

This package is internal: any release may change its names.
"""
