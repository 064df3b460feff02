"""Running with no language model: tools are picked by their examples, and arguments filled by type."""

from trunkline.models.local.model import LocalModel

__all__ = ["LocalModel"]
