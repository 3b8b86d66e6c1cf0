"""How well a model does: on its training rows, on held-out rows, and on new labelled data."""

from gpucart.model.assessment.classes import ClassReport, class_report
from gpucart.model.assessment.evaluation import Evaluation, evaluate
from gpucart.model.assessment.predictions import held_out_predictions

__all__ = ["ClassReport", "Evaluation", "class_report", "evaluate", "held_out_predictions"]
