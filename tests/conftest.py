import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def need():
    """`need("pdflatex")` gives the program's path. Without it the test skips, but in CI it fails.

    For what is not a program, say whether it was found: `need("KaTeX", found=...)`.
    """

    def need(name, found=None):
        found = shutil.which(name) if found is None else found
        if not found:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
        return found

    return need
