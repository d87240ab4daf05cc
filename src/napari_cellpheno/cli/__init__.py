"""The `cellpheno` command. Commands import what they need when run, so that --help is quick."""

import gc
import io
import logging
import sys

import typer

from napari_cellpheno.cli import (
    aligning,
    classifying,
    comparing,
    configuring,
    exploring,
    exporting,
    keeping,
    listing,
    measuring,
    reporting,
    restoring,
    teaching,
    viewing,
)
from napari_cellpheno.cli.terminal import warn
from napari_cellpheno.errors import CellphenoError

app = typer.Typer(
    help="Classify cell phenotypes in image-based screens.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(viewing.demo)
app.command()(measuring.inspect)
app.command()(measuring.run)
app.command()(teaching.teach)
app.command()(listing.plates)
app.command()(keeping.project)
app.command()(keeping.channels)
app.command("open")(viewing.open_in_napari)
app.command()(exploring.features)
app.command()(exploring.plot)
app.command("map")(exploring.map_cells)
app.command()(exploring.gate)
app.command()(classifying.label)
app.command()(classifying.train)
app.command()(aligning.align)
app.command()(classifying.classify)
app.command()(exporting.export)
app.command()(comparing.compare)
app.command()(configuring.readouts)
app.command()(configuring.configure)
app.command()(configuring.leave_out)
app.command()(configuring.put_back)
app.command()(reporting.controls)
app.command()(reporting.hits)
app.command()(reporting.audit)
app.command()(reporting.report)
app.command()(restoring.undo)
app.command()(restoring.redo)
app.command()(restoring.restore)


def main(arguments: list[str] | None = None) -> None:
    gc.set_threshold(50_000)  # the default spends much of start-up rescanning imported modules
    logging.getLogger("tifffile").disabled = True  # a damaged file gets one message: ours
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a Windows pipe cannot carry every name, or Z′
    try:
        app(arguments, prog_name="cellpheno")
    except CellphenoError as error:
        warn(f"Error: {error}")
        sys.exit(1)
