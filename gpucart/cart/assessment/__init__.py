"""How well a model does: on its training rows, on held-out rows, and on new labelled data."""

from gpucart.cart.assessment.classes import class_report
from gpucart.cart.assessment.evaluation import Evaluation, evaluate
from gpucart.cart.assessment.predictions import held_out_predictions
from gpucart.validation.metrics import ClassReport

__all__ = ["ClassReport", "Evaluation", "class_report", "evaluate", "held_out_predictions"]
