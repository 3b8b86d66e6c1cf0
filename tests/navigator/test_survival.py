"""A survival tree's page."""

import pandas as pd

from gpucart import CARTSurvival
from tests.support.tables import DATA


def test_each_node_has_its_curve_and_median(browse):
    rows = pd.read_csv(DATA / "survival" / "veteran.csv")
    model = CARTSurvival(device="numpy", cv=None, max_depth=4, min_samples_leaf=10)
    model = model.fit(rows[["karno", "celltype"]], rows["time"], event=rows["event"]).prune(3)
    tab = browse(model, max_nodes=7)  # fewer than the largest tree has
    ranked = model.segments()
    assert [row[3:5] for row in tab.cells(".segments")] == [
        [f"{events:g}", f"{median:g}"]
        for events, median in zip(ranked["events"], ranked["median_time"], strict=True)
    ]
    assert len(tab.texts("#details .survival path")) == 1
    tab.click("#tab-1")
    assert len(tab.texts("#panel .survival path")) == model.get_n_leaves()
    tab.show("#panel .survival")
    chart = tab.box("#panel .survival svg")
    tab.hover((round(chart["x"] + 100), round(chart["y"] + 100)))
    time, readings = tab.text("#panel .reading").removeprefix("At ").split(": ")
    curves = model.curves().to_pandas().query(f"time <= {time}").groupby("leaf")["survival"].min()
    assert readings == ", ".join(f"NODE {leaf} {share:.0%}" for leaf, share in curves.items())
