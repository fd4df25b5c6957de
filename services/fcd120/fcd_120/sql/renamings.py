"""The names that files change after a view was defined. The view's own text keeps the old ones."""

from collections import defaultdict
from typing import NamedTuple


class _Renaming(NamedTuple):
    step: int
    old: str
    new: str


class Renamings:
    """A step is the number of a statement. Names match in any case, as a view's do."""

    def __init__(self) -> None:
        self._of_datasets: list[_Renaming] = []
        self._of_columns: dict[str, list[_Renaming]] = defaultdict(list)

    def rename_dataset(self, step: int, old: str, new: str) -> None:
        self._of_datasets.append(_Renaming(step, old, new))
        self._of_columns[new] = self._of_columns.pop(old, [])

    def rename_column(self, step: int, dataset: str, old: str, new: str) -> None:
        self._of_columns[dataset].append(_Renaming(step, old, new))

    def forget_columns(self, dataset: str) -> None:
        self._of_columns.pop(dataset, None)

    def dataset_now(self, name: str, step: int) -> str:
        """Of the one that had this name at that step."""
        return _forward(name, step, self._of_datasets)

    def column_now(self, dataset: str, name: str, step: int) -> str:
        return _forward(name, step, self._of_columns[dataset])

    def column_then(self, dataset: str, name: str, step: int) -> str:
        """What the column was called at that step."""
        for each in reversed(self._of_columns[dataset]):
            if each.step > step and each.new.lower() == name.lower():
                name = each.old
        return name


def _forward(name: str, step: int, renamings: list[_Renaming]) -> str:
    for each in renamings:
        if each.step > step and each.old.lower() == name.lower():
            name = each.new
    return name
