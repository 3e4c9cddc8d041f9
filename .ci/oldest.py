"""Prints the lowest version that pyproject.toml allows of each dependency, and of those of the extras named."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [each for extra in sys.argv[1:] for each in project["optional-dependencies"][extra]]
for requirement in project["dependencies"] + extras:
    if ">=" not in requirement:
        sys.exit(f"{requirement} has no lower bound in pyproject.toml. Give it one, with >=.")
    print(requirement.replace(">=", "=="))
