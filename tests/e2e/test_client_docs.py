"""The examples of docs/clients.md, run in order against a new server."""

import os
import re
import subprocess
import sys

from harness import paths
from support.common import PATIENCE_SECONDS
from support.jvm import JAVA
from support.skein import ADMIN_PASSWORD

PAGE = (paths.CHECKOUT / "docs" / "clients.md").read_text()


def examples(language, address):
    """All the code in one language, and all that the page says it prints."""
    found = re.findall(rf"```{language}\n(.*?)```\n\n```text\n(.*?)```", PAGE, re.DOTALL)
    assert len(found) == PAGE.count(f"```{language}") > 0
    code, printed = map("".join, zip(*found, strict=True))
    return code.replace("127.0.0.1:50051", address), printed


def output_of(*command):
    environment = {**os.environ, "SKEIN_PASSWORD": ADMIN_PASSWORD}
    return subprocess.check_output(
        command, env=environment, text=True, timeout=5 * PATIENCE_SECONDS
    )


def test_python_examples_print_what_the_page_says(own_skein):
    code, printed = examples("python", own_skein.address)

    assert output_of(sys.executable, "-c", code) == printed


def test_the_java_example_prints_what_the_page_says(own_skein, jvm, tmp_path):
    with own_skein.connect() as db:
        db.run("CREATE TABLE birds (id INT, name TEXT)", "INSERT INTO birds VALUES (1, 'goose')")
    code, printed = examples("java", own_skein.address)
    (tmp_path / "Birds.java").write_text(code)

    assert output_of(*JAVA, "-cp", jvm.classpath, tmp_path / "Birds.java") == printed
