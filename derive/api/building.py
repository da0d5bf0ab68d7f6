"""Which files a problem becomes, and where they go."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from derive import catalog
from derive.api import output
from derive.api.depth import deep
from derive.api.problem import Problem, load
from derive.calculus.derivation import Layout
from derive.core.errors import DeriveError, Place
from derive.render.document import Document
from derive.render.formats import index_page, render
from derive.targets import TARGETS

_FORMATS = ("tex", "md", "html")


@dataclass(frozen=True)
class Options:
    folder: Path = Path("generated")
    layout: Layout = "numerator"
    lang: str = "en"
    brief: bool = False
    fragment: bool = False
    plain: bool = False
    targets: Sequence[str] = ("numpy",)
    pdf: bool = False
    templates: Path | None = None


@dataclass(frozen=True)
class Built:
    """A problem's files, made but not yet written."""

    problem: Problem
    document: Document
    files: Mapping[Path, bytes]


@deep()
def build(source: Path, options: Options, translated: bool = False) -> Built:
    """The modules and the documents of this file's problem; with `translated`, in each language that it has."""
    if source.stem in (".", ".."):
        raise DeriveError("this name cannot be the name of a folder; rename the file", Place(str(source)))
    problem = load(source, options.layout)
    translations = catalog.translations(source)
    contents = {
        TARGETS[target].ending: problem.module_source(options.plain, options.templates, target).encode()
        for target in options.targets
    }
    documents = {}
    for lang in dict.fromkeys([options.lang, *(translations if translated else ())]):
        told = load(source, options.layout, lang) if lang in translations else problem
        documents[lang] = told.document(lang, options.brief, options.templates)
        for format, content in _rendered(documents[lang], options):
            contents[f".{_ending(lang, format)}"] = content
    files = {options.folder / source.stem / f"{source.stem}{ending}": text for ending, text in contents.items()}
    return Built(problem, documents[options.lang], _stamped(files, catalog.holds(source)))


def _rendered(document: Document, options: Options) -> Iterator[tuple[str, bytes]]:
    for format in _FORMATS:
        yield format, render(document, format, options.fragment, options.templates).encode()
    if options.pdf:
        from derive.render.pdf import pdf

        yield "pdf", pdf(render(document, "tex", templates=options.templates))


def index(documents: Mapping[str, Document], options: Options) -> Mapping[Path, bytes]:
    """The page that leads to the catalog's documents."""
    page = index_page(list(documents.items()), options.lang, options.templates)
    return _stamped({options.folder / f"index.{_ending(options.lang, 'html')}": page.encode()}, bundled=True)


def leftovers(folder: Path) -> list[Path]:
    """The files that were written for bundled problems which the catalog no longer has."""
    names = catalog.names()
    others = (path for path in folder.glob("*/*") if path.parent.name not in names and path.is_file())
    return sorted(path for path in others if path.name.startswith(path.parent.name) and output.is_bundled(path))


def same_stems(sources: Sequence[Path]) -> dict[Path, DeriveError]:
    """The error of each file that would write to the same folder as another, on a disk that ignores case too."""
    by_stem: dict[str, list[Path]] = {}
    for source in sources:
        by_stem.setdefault(source.stem.casefold(), []).append(source)
    return {
        source: DeriveError(
            f"{same[source is same[0]]} has the same name, so both would write to the folder {source.stem}; "
            "rename one, or build them apart with -o",
            Place(str(source)),
        )
        for same in by_stem.values()
        for source in same
        if len(same) > 1
    }


def _ending(lang: str, format: str) -> str:
    return format if lang == "en" else f"{lang}.{format}"


def _stamped(files: Mapping[Path, bytes], bundled: bool) -> dict[Path, bytes]:
    return {path: output.stamped(path, content, bundled) for path, content in files.items()}
