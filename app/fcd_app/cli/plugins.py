"""`fcd plugins` lists the plug-ins, and tells which cannot be used."""

import typer

from fcd.checks import KINDS
from fcd.readers import READERS
from fcd.registry import misspelt_groups
from fcd.values.identifiers import FORMATS
from fcd_app.cli.terminal import Exit, complain, say


def plugins() -> None:
    """List the checks, formats and input formats that other packages add."""
    registries = (KINDS, FORMATS, READERS)
    lines, faults = [], list(misspelt_groups([each.interface.group for each in registries]))
    for registry in registries:
        for name, distribution, fault in registry.plug_ins():
            if fault:
                faults.append(fault)
            else:
                lines.append(f"{registry.interface.group}: {name}, of {distribution}")
    say(lines or ["No plug-in is in use."])
    for fault in faults:
        complain("error", fault)
    raise typer.Exit(Exit.UNUSABLE if faults else Exit.PASSED)
