"""The bagwood command. Each command imports its machinery when it runs, so that help is quick."""

import re
import signal
import sys
from importlib import import_module

import click

from bagwood.errors import BagwoodError
from bagwood_cluster.errors import ClusterError

COMMANDS = (
    "train",
    "vote",
    "predict",
    "explain",
    "importance",
    "export",
    "status",
    "show",
    "report",
    "reproduce",
    "certs",
)
# What scikit-learn, ranger, R's randomForest and Spark call our options.
_OUR_NAMES = {
    theirs: ours
    for ours, names in {
        "--trees": "n-estimators estimators n-trees ntree ntrees num-trees numtrees nb",
        "--seed": "random-state random-seed",
        "--threads": "n-jobs jobs num-threads",
        "--oob": "oob-score",
        "--weight": "sample-weight sample-weights case-weights",
        "--max-features": "mtry",
        "--min-samples-leaf": "nodesize min-bucket",
        "--min-samples-split": "min-node-size",
        "--max-samples": "sample-fraction sampsize subsample",
        "--bootstrap": "replace",
        "--cluster": "client",
        "--out": "store output",
        "--image": "image-shape",
        "--target": "label",
    }.items()
    for theirs in names.split()
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bagwood")
def bagwood() -> None:
    """Train tree ensembles on a laptop or on a Dask cluster, with the same result."""


def main(arguments: list[str] | None = None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(bagwood(arguments, "bagwood", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        _leave(error.format_message(), 2)
    except click.ClickException as error:
        _leave(f"bagwood: {' '.join(_advised(error).format_message().split())}", 2)
    except (BagwoodError, ClusterError) as error:
        _leave(f"bagwood: {error}", 1)
    except MemoryError:
        _leave("bagwood: Out of memory. Try --max-samples, or fewer --threads.", 1)
    except (click.Abort, KeyboardInterrupt):
        _leave("bagwood: Stopped. Stored trees are kept; the same command carries on.", 130)


def _advised(error: click.ClickException) -> click.ClickException:
    """Click offers the nearest spelling, which for another library's name is the wrong option."""
    if isinstance(error, click.NoSuchOption) and error.ctx:
        ours = _OUR_NAMES.get(re.sub("[_.]", "-", error.option_name.strip("-").lower()))
        if any(ours in each.opts for each in error.ctx.command.params):
            return click.UsageError(f"No such option '{error.option_name}'. Did you mean '{ours}'?")
    return error


def _leave(message: str, code: int) -> None:
    click.echo(message, err=True)
    sys.exit(code)
