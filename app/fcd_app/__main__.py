"""`python -m fcd_app` is the `fcd` command."""

from fcd_app.cli import main

main()
