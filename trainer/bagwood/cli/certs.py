"""`bagwood certs`"""

from pathlib import Path

import click


@click.command("certs")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--days",
    type=click.IntRange(1, 36500),
    default=365,
    show_default=True,
    help="How long the certificates are valid.",
)
def command(folder: Path, days: int) -> None:
    """Make the TLS certificates for a cluster, in FOLDER."""
    from bagwood_cluster.tls import make_certificates

    make_certificates(folder, days)
    click.echo(f"Wrote certificates to {folder}. Give this folder to `bagwood train --tls`.")
    click.echo("Keep the .key files private: whoever has one can run code on the cluster.")
