"""What follows a sweep of `artnorm compare`."""

from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback


class PlotSweep(Callback):
    """Joins the jobs' results, and plots the trade-off or the learning curves if either setting was swept."""

    def on_multirun_start(self, config: Any, **kwargs: Any) -> None:
        self.earlier = _jobs(Path(config.hydra.sweep.dir))

    def on_multirun_end(self, config: Any, **kwargs: Any) -> None:
        import pandas as pd

        from artnorm_torch.data.files.tables import write_table
        from artnorm_torch.plots.comparison import plot_learning_curves, plot_tradeoff
        from artnorm_torch.plots.figures import save_figure

        folder = Path(config.hydra.sweep.dir)
        jobs = sorted(path for path, _ in _jobs(folder) - self.earlier)  # a used folder may hold a longer sweep's
        if not jobs:
            return
        names = dict.fromkeys(("source", "target"), str)
        results = pd.concat(pd.read_csv(path, converters=names).assign(job=path.parent.name) for path in jobs)
        write_table(results, folder / "results.csv")
        for setting, name, plot in (
            ("acoustic_weight", "tradeoff.png", plot_tradeoff),
            ("seconds", "learning_curves.png", plot_learning_curves),
        ):
            if results[setting].nunique(dropna=False) > 1:
                save_figure(plot(results), folder / name)
                print(f"Wrote {folder / name}")


def _jobs(folder: Path) -> set[tuple[Path, int]]:
    """Each job's table of results, with the time when it was written."""
    return {(path, path.stat().st_mtime_ns) for path in folder.glob("*/results.csv")}
