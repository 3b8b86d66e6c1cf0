"""Reading a file as the command line does."""

import pyarrow as pa

from gpucart import load
from gpucart.files.base import FileOptions
from gpucart.files.data_file import open_data


def table_of(path, **options):
    """Also checks that batches hold the same cells as the whole."""
    with open_data(path, FileOptions(**options), ["y"]) as file:
        whole = file.whole()
        assert pa.concat_tables(batch.cells for batch in file.batches(2)) == whole.cells
        return whole.typed(dict.fromkeys(file.names, "any")).to_pydict()


def reloaded(model, path):
    model.save(path)
    return load(path)
