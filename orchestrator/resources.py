"""Where the files that ship with train are."""

from pathlib import Path

SHIPPED = Path(__file__).parent / "shipped"
