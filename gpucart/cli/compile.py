"""`gpucart compile`."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import click

from gpucart.engine.choice import compile_for_gpus, count_threads
from gpucart.errors import GpucartError


@click.command()
def compile() -> None:
    """Compile all that any later job can need, as when building an image."""
    from gpucart.compiling import cache
    from gpucart.rehearsals import rehearsals

    names = list(rehearsals())
    click.echo(f"Compiling the CPU engine in {len(names)} parts.")
    pool = ThreadPoolExecutor(count_threads(-1))
    try:
        for name in pool.map(_rehearse, names):
            click.echo(f"cpu, {name.replace('_', ' ')}: ready")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    if folder := cache.writable_folder():
        click.echo(f"Its code is cached in {folder}")
    gpus = compile_for_gpus()
    click.echo("\n".join(f"{gpu}: ready" for gpu in gpus) or "cuda: skipped, with no usable GPU")


def _rehearse(name: str) -> str:
    from gpucart.compiling.ahead import start_helper

    with start_helper([name], subprocess.PIPE) as helper:
        assert helper.stderr is not None
        said = helper.stderr.read().decode(errors="replace").splitlines()
        if status := helper.wait():
            cause = said[-1] if said and status > 0 else "its process was killed"
            raise GpucartError(f"cannot compile the CPU engine: {cause}")
    return name
