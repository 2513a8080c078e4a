"""The short form of `benchmarks/run soak`, which also measures times and memory."""

from contextlib import ExitStack

from support.common import wait_until
from support.mixed_load import FLAGS, IDLE_GAUGES, Load, Sources, gauges, holdings
from support.probe import probing
from support.skein import Skein


def test_a_mixed_load_gets_right_answers_and_leaves_nothing_behind(kafka, lake, postgres, tmp_path):
    folder = tmp_path / "files"
    folder.mkdir()
    with (
        ExitStack() as stack,
        Skein(tmp_path, ["--allow-path", folder, *FLAGS]) as skein,
        skein.connect() as db,
    ):
        sources = Sources(stack, kafka, lake, postgres, folder)
        load = Load(skein, db, sources, heavy_rows=50_000)
        idle = holdings(skein)

        with sources.attached(db):
            with probing(skein.url):
                load.run(clients=20, seconds=8)
            wait_until(lambda: gauges(db) == IDLE_GAUGES, f"the gauges are {IDLE_GAUGES}")

        wait_until(
            lambda: holdings(skein).has_no_more_handles_than(idle),
            f"the server has no more than {idle}",
            seconds=120,
        )
