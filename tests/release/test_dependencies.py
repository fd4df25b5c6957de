"""The package declares the libraries that it imports, and no others."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.support.programs import ROOT

# SQLAlchemy loads the driver, uvicorn its fast parts, and hdfs-native builds on fsspec.
LOADED_BY_OTHERS = {"pymysql", "httptools", "uvloop", "fsspec"}


def normal(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_the_imports_and_the_dependencies_agree():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    folders = [
        ROOT / each for each in settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    ]
    source = "".join(file.read_text("utf-8") for each in folders for file in each.rglob("*.py"))
    found = re.findall(
        r"^ *(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?(?:$|  #))", source, re.M
    )
    modules = {"".join(each) for each in found}
    modules -= {*sys.stdlib_module_names, *(each.name for each in folders)}
    distributions = packages_distributions()
    imported = {normal(distributions[module][0]) for module in modules}

    extras = settings["project"]["optional-dependencies"]
    declared = list(settings["project"]["dependencies"])
    for name in extras.keys() - {"dev", "fuzz"}:
        declared += extras[name]
    assert set(map(normal, declared)) == imported | LOADED_BY_OTHERS
