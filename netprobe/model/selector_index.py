"""Finds the objects whose selectors may match some labels, without trying each of thousands."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Generic, TypeVar

from netprobe.model.selectors import Operator, Selector

T = TypeVar("T")


class SelectorIndex(Generic[T]):
    def __init__(self, entries: Iterable[tuple[Selector, T]]) -> None:
        self._items: list[T] = []
        self._unfiled: list[int] = []
        self._by_label: dict[tuple[str, str], list[int]] = defaultdict(list)
        filed = Counter[object]()
        for position, (selector, item) in enumerate(entries):
            self._items.append(item)
            wanted = [requirement for requirement in selector.requirements if requirement.operator is Operator.IN]
            if not wanted:
                self._unfiled.append(position)
                continue
            # Many selectors share a label such as part-of, which would narrow nothing down.
            rarest = min(wanted, key=filed.__getitem__)
            filed[rarest] += 1
            for value in set(rarest.values):
                self._by_label[rarest.key, value].append(position)

    def candidates(self, labels: dict[str, str]) -> list[T]:
        """In the order that they were given. The caller still has to match each."""
        filed = (position for label in labels.items() for position in self._by_label.get(label, ()))
        return [self._items[position] for position in sorted((*self._unfiled, *filed))]
