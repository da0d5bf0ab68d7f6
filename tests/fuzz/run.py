"""Coverage-guided fuzzing: `make fuzz ARGS="TARGET -max_total_time=600"`, with any of libFuzzer's options.

The corpus and the inputs that fail are kept in build/fuzz/TARGET. To try one again, give its path after TARGET.
"""

import sys
from pathlib import Path

import atheris

if __name__ == "__main__":
    name, *options = sys.argv[1:] or [""]
    # Never left, since the stages are imported only when they are first used.
    atheris.instrument_imports(include=["derive", "lark"] if name in ("grammar", "notes") else ["derive"]).__enter__()
    from derive import catalog
    from tests.fuzz.targets import TARGETS

    if name not in TARGETS:
        sys.exit(f"{__doc__}\nThe targets are {', '.join(TARGETS)}.")
    corpus = Path("build", "fuzz", name, "corpus")
    corpus.mkdir(parents=True, exist_ok=True)
    seeds = {"grammar": catalog.FOLDER.glob("*.derive"), "notes": Path("generated").glob("*/*.md")}
    for seed in seeds.get(name, ()):
        (corpus / seed.name).write_bytes(seed.read_bytes())
    inputs = [] if any(not option.startswith("-") for option in options) else [str(corpus)]
    defaults = [f"-artifact_prefix={corpus.parent}/", "-timeout=60", "-len_control=0"]
    defaults.append(f"-max_len={1000 if name in seeds else 32}")
    atheris.Setup([sys.argv[0], *defaults, *options, *inputs], TARGETS[name])
    atheris.Fuzz()
