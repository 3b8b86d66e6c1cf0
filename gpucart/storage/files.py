"""Save any model, and load it again."""

import os

from gpucart.cart.model import TreeModel
from gpucart.ensemble.model import Ensemble
from gpucart.errors import InputError
from gpucart.storage.archive import FilePath, Inconsistent, read_archive, write_archive
from gpucart.storage.ensemble import ensemble_archive, read_ensemble
from gpucart.storage.tree import read_tree_model, tree_archive


def save_model(model: TreeModel | Ensemble, path: FilePath) -> None:
    archive = ensemble_archive(model) if isinstance(model, Ensemble) else tree_archive(model)
    write_archive(archive, path)


def load_model(path: FilePath) -> TreeModel | Ensemble:
    archive = read_archive(path)
    try:
        return read_ensemble(archive) if "ensemble" in archive.header else read_tree_model(archive)
    except Inconsistent as part:
        raise InputError(f"{os.fspath(path)} is damaged: {part} is absent or invalid") from None
