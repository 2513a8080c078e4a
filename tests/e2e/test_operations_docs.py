"""The operations page says what the code does."""

import base64
import re
from urllib.request import urlopen

import pytest
import yaml

from harness.paths import CHECKOUT
from support.certificates import Authority
from support.common import PATIENCE_SECONDS
from support.skein import Skein, run_skein

DOCS = CHECKOUT / "docs"
PAGE = (DOCS / "operations.md").read_text()
LIMITS = re.findall(r'\[([\d,]+) ?(\w*)\]\((\S+) "(\w+)"\)', PAGE)
UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "million": 10**6}


def table_in(heading):
    """The cells of the first table under a heading."""
    table = re.search(r"(^\|.*\n)+", PAGE.split(f"\n## {heading}\n")[1], re.MULTILINE)[0]
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in table.splitlines()[2:]]


def literal(cell):
    found = re.match(r"`([^`]*)`", cell)
    return found and found[1]


def test_every_flag_is_there_with_its_default_and_its_variable():
    written = {
        flag: literal(default)
        for flags, default, _ in table_in("Flags")
        for flag in re.findall(r"`(--[\w-]+)", flags)
    }
    entries = re.split(r"\n +(?=--)", run_skein("serve", "--help").stdout)[1:]
    real = {entry.split()[0]: entry for entry in entries}

    assert written.keys() == real.keys()
    for flag, entry in real.items():
        assert f"[env: SKEIN_{flag[2:].upper().replace('-', '_')}=" in entry
        default = re.search(r"^ +\[default: (\S+)\]", entry, re.MULTILINE)
        if flag != "--key-file":
            assert written[flag] == (default and default[1]), flag


def test_every_setting_is_there_with_its_default(wire):
    rows = table_in("Session settings")

    assert {
        literal(it): literal(default) or "" for it, default, _ in rows
    } == wire.session_options()


def test_every_metric_is_there(tmp_path):
    written = {name for names, *_ in table_in("Metrics") for name in re.findall(r"`(\w+)`", names)}
    # A family with labels is not served until it has a sample.
    source = (CHECKOUT / "connectors/api/src/metrics.rs").read_text()
    labelled = set(re.findall(r'\("(\w+)", "[A-Z]', source))

    with (
        Skein(tmp_path, ["--metrics-listen", "127.0.0.1:0"]) as skein,
        urlopen(f"{skein.metrics_url}/metrics", timeout=PATIENCE_SECONDS) as reply,
    ):
        served = set(re.findall(r"^# TYPE skein_(\w+)", reply.read().decode(), re.MULTILINE))

    assert written == served | labelled


@pytest.mark.parametrize(("figure", "unit", "file", "constant"), LIMITS)
def test_a_limit_is_that_of_the_code(figure, unit, file, constant):
    (value,) = re.findall(
        rf"const {constant}: \w+ = ([\d_]+)(?: << (\d+))?;", (DOCS / file).read_text()
    )

    assert int(value[0]) << int(value[1] or 0) == int(figure.replace(",", "")) * UNITS[unit]


def test_no_figure_among_the_limits_goes_unchecked():
    cells = [cell for *_, cell in table_in("Limits")]

    assert len(LIMITS) >= len(cells)
    assert not [cell for cell in cells if re.search(r"\d", re.sub(r"\[.*?\]\(.*?\)", "", cell))]


def test_the_kubernetes_example_starts_a_server_that_passes_its_probes(tmp_path):
    workload, service = yaml.safe_load_all((CHECKOUT / "deploy/kubernetes.yaml").read_text())
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    flags = dict(flag.split("=") for flag in container["args"][1:])
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    mounts = tuple(mount["mountPath"] for mount in container["volumeMounts"])
    assert flags.pop("--listen").endswith(f":{ports[service['spec']['ports'][0]['targetPort']]}")
    assert flags["--metrics-listen"].endswith(f":{ports['metrics']}")
    assert all(value.startswith(mounts) for value in flags.values() if value.startswith("/"))

    identity = Authority(tmp_path, "authority").issue("server")
    del flags["--data-dir"]
    flags |= {"--metrics-listen": "127.0.0.1:0", "--spill-dir": tmp_path}
    flags |= {"--tls-cert": identity.certificate, "--tls-key": identity.key}
    secret = base64.b64encode(bytes(range(32))).decode()
    variables = {variable["name"]: secret for variable in container["env"]}
    with Skein(tmp_path, [f"{k}={v}" for k, v in flags.items()], variables=variables) as skein:
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            url = skein.metrics_url + container[probe]["httpGet"]["path"]
            with urlopen(url, timeout=PATIENCE_SECONDS) as reply:
                assert reply.status == 200
        assert not (skein.data_dir / "key").exists()
