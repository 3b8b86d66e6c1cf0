"""Open a model file as an estimator."""

from gpucart.estimators.cart import CARTClassifier, CARTRegressor
from gpucart.model.archive import FilePath
from gpucart.model.storage import load_model
from gpucart.model.stored_settings import restored_settings


def load(path: FilePath) -> CARTRegressor | CARTClassifier:
    """Open a file from `save` or `gpucart fit --out`. No code in it is run."""
    model, _ = load_model(path)
    kind = CARTRegressor if model.schema.classes is None else CARTClassifier
    return kind(**restored_settings(model.settings, kind))._with(model)
