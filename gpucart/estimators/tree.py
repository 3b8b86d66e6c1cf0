"""The methods of an estimator that holds one tree, with its sequence."""

from typing import Any, Self

import numpy as np

from gpucart.cart import assessment, tables
from gpucart.cart.assessment import Evaluation
from gpucart.cart.fitting import fit_tree
from gpucart.cart.interchange import path_matrix, shap_model
from gpucart.cart.model import TreeModel
from gpucart.estimators.base import Estimator, warn_of_unseen
from gpucart.settings.tree import TreeSettings
from gpucart.storage.archive import FilePath
from gpucart.table.arrays import Array, any_is_lazy, is_lazy, to_host
from gpucart.tree.results import ResultTable
from gpucart.validation.study import read_study


class Page(str):
    """The navigator's HTML, which a notebook shows in a frame."""

    def _repr_html_(self) -> str:
        from gpucart.navigator import inline_html

        return inline_html(str(self))

    def __repr__(self) -> str:  # or a notebook would store the page twice, and a prompt print it
        return f"<tree navigator: {len(self):,} characters of HTML>"


class TreeEstimator(TreeSettings, Estimator[TreeModel]):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        exposure: Any = None,
        test: Any = None,
    ) -> Self:
        """Grow the largest tree, prune it to a sequence, test that, and choose a tree.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            Numbers, categories and dates, which may be missing. An array may lie on a GPU.
            A Dask array or frame is fitted on the current client's cluster.
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,), optional
            A weight of k counts as k copies of the row, except in what counts rows: limits,
            standard errors, intervals, smoothing and the charges for noise.
        groups : array of shape (n_rows,), optional
            Rows of one group are held out together. A splitter given as `cv` receives them.
        exposure : array of shape (n_rows,), optional
            For a tree of rates: the time or size over which `y` events were counted.
        test : (X, y[, sample_weight[, exposure]]), optional
            A test sample, which replaces cross-validation.

        Returns
        -------
        self
        """
        if any_is_lazy(X, test):
            from gpucart.cluster.analysis import fit_on_cluster

            return self._keep(fit_on_cluster(self, X, y, sample_weight, groups, exposure, test))
        study = read_study(self, X, y, sample_weight, groups, exposure, test)
        return self._keep(fit_tree(self, study))

    def _look_up(self, by_node: np.ndarray, X: Any) -> Array:
        if is_lazy(X):
            from gpucart.cluster.predicting import look_up_lazily

            return look_up_lazily(self._fitted, by_node, X, self.device, warn_of_unseen)
        return self._fitted.look_up(by_node, X, self.device, self.n_jobs, warn_of_unseen)

    def predict(self, X: Any) -> Array:
        """The mean, median, rate or cheapest class of each row's leaf.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            A frame's columns are matched by name, and others in it are ignored.

        Returns
        -------
        array of shape (n_rows,)
            Numbers for a CuPy or PyTorch array are of that kind, on the same device.
            For a Dask collection the result is lazy.

        Warns
        -----
        UnseenLevelWarning
            If a category has a level that training lacked. It counts as missing.
        """
        return self._look_up(self._fitted.predictions_by_node, X)

    def apply(self, X: Any) -> Array:
        """Each row's NODE: the number of its leaf, 1 to K from left to right."""
        return self._look_up(self._fitted.tree.shape.leaf_numbers, X)

    def decision_path(self, X: Any) -> Any:
        """The nodes that each row passes.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_rows, n_nodes)
            Its columns are the rows of `nodes()`.
        """
        shape = self._fitted.tree.shape
        return path_matrix(shape, np.asarray(to_host(self._look_up(np.arange(len(shape.size)), X))))

    def prune(
        self,
        leaves: int | None = None,
        *,
        select: str | None = None,
        alpha: float | None = None,
        depth: int | None = None,
    ) -> Self:
        """A new model with another tree chosen, with no refit. Give one argument.

        Parameters
        ----------
        leaves : int
            The largest tree of the sequence with at most this many leaves.
        select : {"optimal", "1se", "largest", "depth"}
            The tree that this rule chooses.
        alpha : float
            The best tree at this cost per leaf, in units of risk.
        depth : int
            The largest tree, cut at this depth.

        Returns
        -------
        estimator
            It shares the whole sequence, so it can be pruned to a larger tree again.
        """
        return self._with(self._fitted.pruned(leaves, select, alpha, depth))

    def collapse(self, nodes: Any) -> Self:
        """A new model in which a node, or several, given as rows of `nodes()`, are leaves."""
        return self._with(self._fitted.collapsed(nodes))

    def evaluate(
        self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None
    ) -> Evaluation:
        """The error of every tree in the sequence, and of each leaf, on new labelled data.

        The parameters are as for `fit`. A row whose target is one of the model's codes for
        missing is left out.

        Returns
        -------
        Evaluation
            The tables `sequence`, `depths` and `leaves`, the chosen tree's `error` and
            `mean_loss`, and for classes a report in `classes`.
        """
        return assessment.evaluate(
            self._fitted, X, y, sample_weight, exposure, self.device, self.n_jobs
        )

    def held_out_predictions(self) -> ResultTable:
        """What the folds' counterparts of the chosen tree predict for the rows they never saw."""
        return assessment.held_out_predictions(self._fitted)

    def nodes(self) -> ResultTable:
        """The chosen tree in preorder, one row per node."""
        return tables.node_table(self._fitted)

    def surrogates(self) -> ResultTable:
        """The splits that stand in, best first, for a row that lacks a node's own variable."""
        return tables.surrogate_table(self._fitted)

    def competitors(self) -> ResultTable:
        """The best splits on other variables in each node."""
        return tables.competitor_table(self._fitted)

    def rules(self) -> ResultTable:
        """One rule per leaf, with redundant conditions merged.

        A row that lacks a variable meets a rule only if that says so; else surrogates place it.
        """
        from gpucart.report.leaf_rules import leaf_rules

        return leaf_rules(self._fitted)

    def segments(self, label: Any = None) -> ResultTable:
        """The leaves, from the highest observed rate, mean or median down.

        Parameters
        ----------
        label : optional
            The class whose rate is wanted; by default the rarest.

        Returns
        -------
        ResultTable
            For each `leaf` its `rule`, rows, `share` and `rate`, with a 95% interval from `low`
            to `high`, its `lift` and `cumulative_gain`. See docs/viewing.md.
        """
        from gpucart.report.segments import segments

        return segments(self._fitted, label)

    def to_html(
        self,
        path: FilePath | None = None,
        *,
        target: str | None = None,
        max_nodes: int | None = None,
    ) -> str:
        """The navigator: one page, which needs no network, in which to browse the sequence.

        Parameters
        ----------
        path : str or path, optional
            A file to write it to.
        target : str, optional
            The name of what the tree predicts.
        max_nodes : int, optional
            The most nodes to include. By default, as many as keep the page small.

        Returns
        -------
        str
            The page. A notebook shows it inline.
        """
        from gpucart.navigator import to_html

        return Page(to_html(self._fitted, path, target=target, max_nodes=max_nodes))

    def to_shap(self) -> dict[str, Any]:
        """The chosen tree as the dictionary that `shap.TreeExplainer` takes.

        That form has no surrogates, so it holds for complete rows only, unless the tree was
        fitted with `max_surrogates=0`. For classes it gives the probabilities.

        Raises
        ------
        InputError
            If the tree splits on a date or on a category that is not boolean, or if training
            rows followed its surrogates.
        """
        return shap_model(self._fitted)

    def get_n_leaves(self) -> int:
        """The number of leaves of the chosen tree."""
        return self._fitted.tree.shape.n_leaves

    def get_depth(self) -> int:
        """The depth of the chosen tree, which is 0 for the bare root."""
        return self._fitted.tree.shape.max_depth

    @property
    def sequence_(self) -> ResultTable:
        """The cost-complexity sequence, largest tree first."""
        return tables.sequence_table(self._fitted)

    @property
    def depth_table_(self) -> ResultTable:
        """The errors of the largest tree when cut at each depth."""
        return tables.depth_table(self._fitted)

    @property
    def choices_(self) -> ResultTable:
        """How many of the `cv_repeats` chose each size as the optimal and as the 1-SE tree."""
        if self._fitted.errors is None:
            raise AttributeError("there are no choices_, because there was no test")
        return tables.choice_table(self._fitted)
