"""Scores as Markdown: a table for each kind of model, and its standing against the targets."""

from collections.abc import Iterator, Sequence
from statistics import mean, median

from bench.accuracy.peers import PEERS
from bench.accuracy.scores import OURS, Score, Trial
from bench.accuracy.tables import HALVES

# The least lead over the best peer in mean R², and the most that one table may trail any peer.
TARGETS = {"tree": (0.0, 0.05), "forest": (0.01, 0.03), "boosting": (0.0, 0.03)}
_NAMES = {
    "sklearn": "scikit-learn",
    "ydf": "YDF",
    "lightgbm": "LightGBM",
    "xgboost": "XGBoost",
    "catboost": "CatBoost",
}

BySeed = dict[int, Score]
ByLibrary = dict[str, dict[str, BySeed]]  # and then by table


def markdown(scores: dict[Trial, Score]) -> str:
    details: list[str] = []
    standings = []
    for model in PEERS:
        for half, tables in HALVES.items():
            found: ByLibrary = {}
            for trial, score in scores.items():
                if trial.model == model and trial.table in tables:
                    by_table = found.setdefault(trial.library, {})
                    by_table.setdefault(trial.table, {})[trial.seed] = score
            if found:
                details += [f"### {model.capitalize()}, {half} half", "", *_details(found), ""]
            if OURS in found and len(found) > 1:
                standings.append([model.capitalize(), half, *_standing(found, *TARGETS[model])])
    heading = ["Model", "Half", "Lead over the best peer", "Target", "Worst table", "Target"]
    return "\n".join([*details, *(_table(heading, standings) if standings else [])])


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    for cells in heading, ["---"] * len(heading), *rows:
        yield f"| {' | '.join(cells)} |"


def _details(found: ByLibrary) -> Iterator[str]:
    """Each cell is a mean over the seeds that its library has, counted where they are fewer."""
    tables = list(dict.fromkeys(table for by_table in found.values() for table in by_table))
    seeds = max(len(by_seed) for by_table in found.values() for by_seed in by_table.values())
    columns = {"Table": [*tables, "Mean", "Median CPU seconds"]}
    for library, by_table in found.items():
        cells = {table: [*by_table.get(table, {}).values()] for table in tables}
        means = {table: mean(s.r_squared for s in cells[table]) for table in by_table}
        column = [
            f"{means[table]:.3f}" + f" ({len(cell)} of {seeds})" * (len(cell) < seeds)
            if cell
            else ""
            for table, cell in cells.items()
        ]
        column.append(f"{mean(means.values()):.3f}" if len(means) == len(tables) else "")
        column.append(f"{median(s.cpu_seconds for cell in cells.values() for s in cell):.2f}")
        columns[_NAMES.get(library, library)] = column
    if ours := found.get(OURS):
        leaves = [[s.leaves for s in ours[table].values() if s.leaves] for table in tables]
        if all(leaves):
            columns["Our leaves"] = [*(f"{median(counts):,.0f}" for counts in leaves), "", ""]
        times = [mean(s.cpu_seconds for s in ours[table].values()) for table in tables]
        columns["Our CPU seconds"] = [*(f"{time:.2f}" for time in [*times, mean(times)]), ""]
    return _table(list(columns), list(zip(*columns.values(), strict=True)))


def _standing(found: ByLibrary, least_lead: float, most_behind: float) -> list[str]:
    """Compare with each peer on the tables and seeds that it has."""
    leads = {
        peer: {
            table: mean(found[OURS][table][seed].r_squared - s.r_squared for seed, s in by.items())
            for table, by in by_table.items()
        }
        for peer, by_table in found.items()
        if peer != OURS
    }
    lead, best = min((mean(by_table.values()), peer) for peer, by_table in leads.items())
    worst, table, rival = min((x, t, peer) for peer in leads for t, x in leads[peer].items())
    has, all_tables = len(leads[best]), len(found[OURS])
    return [
        f"{lead:+.3f}, {_NAMES.get(best, best)}" + f" on {has} tables" * (has < all_tables),
        _verdict(lead, least_lead),
        f"{worst:+.3f}, {_NAMES.get(rival, rival)} on {table}",
        _verdict(worst, -most_behind),
    ]


def _verdict(lead: float, target: float) -> str:
    return f"{target:+.2f}: {'met' if lead >= target else 'missed'}"
