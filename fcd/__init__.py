"""The kernel holds rules, checks, levels, file formats and messages, but no state, bus or web.

Public, and kept by every later release: `fcd.__version__`, and `fcd.errors.FcdError` with its text
and its `code`. The rest is internal: any release may change its names.
"""

__version__ = "0.2.0"
