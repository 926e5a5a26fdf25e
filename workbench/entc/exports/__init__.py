"""Training data from graded trials."""

from entc.exports.export import KINDS, Export, Split

__all__ = ["KINDS", "Export", "Split"]
