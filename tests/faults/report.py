"""What one part of the fault suite counted, and what it found wrong."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Report:
    figures: Counter = field(default_factory=Counter)
    problems: list = field(default_factory=list)

    def count(self, name, number=1):
        self.figures[name] += number

    def fail(self, where, problems):
        self.problems += [f"{where}: {problem}" for problem in problems]

    def include(self, other):
        self.figures.update(other.figures)
        self.problems += other.problems
        return self
