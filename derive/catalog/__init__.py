"""The bundled problems. A folder named for a language, such as `ko`, holds those whose prose is translated."""

from __future__ import annotations

from pathlib import Path

FOLDER = Path(__file__).resolve().parent
IN_EVERY_TARGET = ("batch_norm", "logistic_regression")  # a layer and a loss, as examples


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.derive"))


def find(name: str) -> Path:
    return FOLDER / f"{name}.derive"


def title(name: str) -> str:
    """Every bundled problem starts with its title, so listing them needs no parser."""
    return find(name).read_text("utf-8").partition("\n")[0].strip('" ')


def holds(path: Path) -> bool:
    return path.resolve().parent == FOLDER


def translations(path: Path) -> dict[str, Path]:
    """The same bundled problem in other languages, by language."""
    return {other.parent.name: other for other in sorted(FOLDER.glob(f"*/{path.name}"))} if holds(path) else {}
