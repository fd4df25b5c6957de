"""The rule pages show the versions of rule sets, edit them, and try them on stored records."""
