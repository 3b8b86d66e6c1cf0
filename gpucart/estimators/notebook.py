"""What a notebook shows of an estimator, by IPython's own protocol."""

import html
from collections.abc import Callable
from typing import Any

from sklearn import get_config
from sklearn.utils import estimator_html_repr


class ShowsSummary:
    """scikit-learn's diagram, or once fitted, the summary. Comes before `Estimator` as a base."""

    def _repr_mimebundle_(self: Any, **_: Any) -> dict[str, str]:
        bundle = {"text/plain": repr(self)}
        if get_config()["display"] != "diagram":
            return bundle
        if not self.__sklearn_is_fitted__():
            return bundle | {"text/html": estimator_html_repr(self)}
        text = html.escape(f"{self!r}\n\n{self.summary()}")
        return bundle | {
            "text/html": f'<pre style="white-space: pre; overflow-x: auto">{text}</pre>'
        }

    @property
    def _repr_html_(self) -> Callable[[], str]:
        if get_config()["display"] != "diagram":
            raise AttributeError("scikit-learn is set to display estimators as text")
        return lambda: self._repr_mimebundle_()["text/html"]
