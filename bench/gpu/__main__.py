"""`python -m bench.gpu`."""

import click

from bench.gpu import results, sizes

main = click.Group(
    commands=[
        results.kernels,
        results.same_bits,
        results.scale,
        results.flights,
        sizes.sweep,
        sizes.crossover,
    ],
    context_settings={"show_default": True},
)

if __name__ == "__main__":
    main()
