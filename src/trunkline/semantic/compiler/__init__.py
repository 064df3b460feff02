"""Turning a question about metrics into one SQL statement."""

from trunkline.semantic.compiler.statements import Compiler

__all__ = ["Compiler"]
