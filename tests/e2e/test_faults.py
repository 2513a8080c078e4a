"""Behind a faulty link, a statement gives exact rows or an error that names the source, and ends.

`benchmarks/run faults` makes the same trials at many more places.
"""

import os
import random
import time
from contextlib import ExitStack
from dataclasses import replace

import pyarrow as pa
import pytest

from harness.supervisor import variable
from support.client import Failure
from support.common import unique, wait_until
from support.fault_proxy import Fault, Harm, KafkaProxy, Unit
from support.fault_trials import HASTY_SECONDS, Trials, harms_for, is_late, outcome_of
from support.faulty_sources import NAMES, ROWS, Statement, every_source
from support.kafka import options_sql
from support.skein import Skein
from support.stores import Store

FETCH, METADATA, OFFSET_COMMIT, API_VERSIONS = 1, 3, 8, 18


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    with Trials(tmp_path_factory.mktemp("faults")) as trials:
        yield trials


@pytest.fixture(scope="module")
def sources(tmp_path_factory, kafka, lake, postgres, mariadb, minio_url, google_door):
    stores = {
        "s3": Store.s3(lake.s3_url, "lake"),
        "gcs": Store.gcs(minio_url, google_door),
        "azure": Store.azure(os.environ[variable("azure")]),
    }
    services = {"kafka": kafka, "lake": lake, "postgres": postgres, "mariadb": mariadb}
    with ExitStack() as stack:
        yield every_source(stack, tmp_path_factory.mktemp("sources"), stores=stores, **services)


def breaks_for(source):
    return [harm for harm in harms_for(source) if harm is not Harm.STALL]


@pytest.mark.parametrize("name", NAMES)
def test_a_source_that_breaks_off_or_refuses_once(trials, sources, name):
    source, dice = sources[name], random.Random(name)
    faults = [trials.draw(source, harm, False, dice) for harm in breaks_for(source)]

    trials.run_all([(name, source, fault) for fault in faults], at_once=4)


def test_sources_that_stall_or_keep_failing(trials, sources):
    """Side by side, since each is mostly a wait. The sources take the other faults by turns."""
    drawn = []
    for turn, name in enumerate(sorted(NAMES)):
        source, dice, breaks = sources[name], random.Random(name), breaks_for(sources[name])
        for harm, lasts in [
            (Harm.STALL, True),
            (Harm.STALL, False) if turn % 2 else (breaks[turn // 2 % len(breaks)], True),
        ]:
            drawn.append((name, source, trials.draw(source, harm, lasts, dice)))

    trials.run_all(drawn, at_once=12)


@pytest.mark.parametrize("name", ["registry", "iceberg-catalog", "csv-s3"])
class TestRetryAfter:
    def test_it_is_waited_for(self, trials, sources, name):
        with trials.route(sources[name], is_hasty=False) as (route, proxy):
            statement = sources[name].prepare(route)
            proxy.retry_after = 1
            proxy.arm(Fault(Harm.TOO_MANY_REQUESTS, 0, Unit.REQUESTS, lasts=False))
            started = time.monotonic()

            assert not isinstance(outcome_of(route.db, statement), Failure)

            assert time.monotonic() - started >= 1

    def test_but_not_for_a_day(self, trials, sources, name):
        with trials.route(sources[name], is_hasty=True) as (route, proxy):
            statement = sources[name].prepare(route)
            proxy.retry_after = 86_400
            proxy.arm(Fault(Harm.UNAVAILABLE, 0, Unit.REQUESTS, lasts=True))

            assert outcome_of(route.db, statement).code == "UNAVAILABLE"


class TestASilentDatabase:
    """Both silences here are far short of `read_timeout`."""

    @staticmethod
    def first_verdict(run):
        """On a busy machine, any of the hasty server's logins may be late."""
        for _ in range(10):
            outcome = run()
            if not is_late(outcome) or not outcome.lacks("no longer working"):
                break
        return outcome

    @pytest.mark.parametrize("name", ["postgres", "mariadb"])
    def test_one_whose_rows_are_lost_is_given_up(self, trials, sources, name):
        def run():
            with trials.route(sources[name], is_hasty=True) as (route, proxy):
                statement = sources[name].prepare(route)
                proxy.arm(Fault(Harm.STALL, ROWS.nbytes // 2, Unit.BYTES_RECEIVED, lasts=False))
                return outcome_of(route.db, statement)

        assert self.first_verdict(run).lacks("no longer working on the query") == []

    def test_one_that_is_working_is_waited_for(self, trials, served):
        view, seconds = unique("slow"), HASTY_SECONDS + 3
        sleep = {"POSTGRES": "length(pg_sleep({})::text)", "MYSQL": "sleep({})"}[served.kind]
        served.run(f"CREATE VIEW {view} AS SELECT 7 + {sleep.format(seconds)} AS n")

        with trials.hasty.connect() as db:
            db.run(served.catalog_sql(view))
            statement = Statement(f"SELECT n FROM {view}=>{view}", check=lambda _: None)
            outcome = self.first_verdict(lambda: outcome_of(db, statement))

        assert outcome == pa.table({"n": [7]}, outcome.schema)


class TestTheDirectReader:
    def test_a_throttled_connection_is_left_alone(self, trials, create_topic, kafka, name):
        topic = create_topic()
        topic.send([b"honk"])
        throttled = []

        def throttle(request, answer):
            if request.key != FETCH:
                return answer
            throttled.append(request.connection)
            # It follows the size and the request's id.
            return answer[:8] + (600_000).to_bytes(4) + answer[12:]

        with KafkaProxy(kafka.brokers) as proxy, trials.patient.connect() as db:
            db.run(
                kafka.catalog_sql(name, initial_brokers=proxy.address, connection_timeout=90_000),
                f"CREATE TABLE {name}=>t "
                + options_sql({"topic": topic.name, "value_decode_mode": "string"}),
            )
            proxy.meddle = throttle
            assert [db.value(f"SELECT value FROM {name}=>t") for _ in range(2)] == ["honk"] * 2

        assert len(throttled) == len(set(throttled)) == 2

    def test_after_a_silent_leader_another_is_looked_for(self, trials, sources):
        source, silenced = sources["kafka-direct"], []

        def silence(request, answer):
            if request.key != FETCH:
                return answer
            silenced.append(len(proxy.asked))
            return None

        with trials.route(source, is_hasty=True) as (route, proxy):
            statement = source.prepare(route)
            # One reader, so that nothing else is asked meanwhile.
            one = replace(statement, sql=f"{statement.sql} WHERE _partition = 0")
            proxy.meddle = silence
            wait_until(lambda: is_late(outcome_of(route.db, one)) and silenced, "it has fetched")

            wait_until(
                lambda: any(later.key == METADATA for later in proxy.asked[silenced[0] :]),
                "it has asked for the leaders again",
            )

    def test_only_an_answer_to_fetch_may_be_over_a_mebibyte(self, trials, sources):
        def inflate(request, answer):
            # librdkafka asks in a later version.
            is_ours = (request.key, request.version) == (API_VERSIONS, 0)
            return (2**20 + 1).to_bytes(4) + answer[4:] if is_ours else answer

        with trials.route(sources["kafka-direct"], is_hasty=False) as (route, proxy):
            statement = sources["kafka-direct"].prepare(route)
            proxy.meddle = inflate
            failure = outcome_of(route.db, statement)

        assert (failure.code, failure.lacks("over 1 MiB")) == ("RESOURCE_EXHAUSTED", [])


def test_a_group_commit_that_is_never_answered(trials, kafka, create_topic, name):
    topic = create_topic()
    topic.send([b"1"])

    with KafkaProxy(kafka.brokers) as proxy, trials.hasty.connect() as db:
        proxy.meddle = lambda request, answer: None if request.key == OFFSET_COMMIT else answer
        options = {"brokers": proxy.address, "topic": topic.name, "connection_timeout": 90_000}
        db.run(f"CREATE EXTERNAL TABLE {name} (id INT) ENGINE = KAFKA {options_sql(options)}")

        def commit_is_lost():
            failure = db.failure(f"SELECT id FROM {name} WHERE __mo_read_start_id = -1")
            assert (failure.code, failure.lacks("could not commit")) == ("UNAVAILABLE", [])
            return any(request.key == OFFSET_COMMIT for request in proxy.asked)

        wait_until(commit_is_lost, "the group's coordinator is found in time", 90)


class TestAwsCredentialsThatNeverCome:
    @pytest.fixture(scope="class")
    @classmethod
    def db(cls, tmp_path_factory, cloud_variables):
        home = tmp_path_factory.mktemp("stuck")
        (home / "config").write_text("[profile stuck]\ncredential_process = sleep 600\n")
        profile = {"AWS_PROFILE": "stuck", "AWS_CONFIG_FILE": str(home / "config")}
        flags = ["--ambient-credentials", "--source-timeout", "1s"]
        with (
            Skein(home, flags, variables={**cloud_variables, **profile}) as skein,
            skein.connect() as db,
        ):
            yield db

    def test_for_a_storage(self, db, s3, name):
        db.run(s3.using().storage_sql(name))

        failure = db.failure(f"SELECT * FROM '{s3.url}/birds.csv'")

        assert (failure.code, failure.lacks(name, "AWS credentials")) == ("UNAVAILABLE", [])

    def test_for_msk(self, db, kafka, name):
        login = {"sasl_mechanism": "AWS_MSK_IAM", "aws_region": "eu-north-1"}
        db.run(kafka.catalog_sql(name, discover_topics="true", connection_timeout=90_000, **login))

        assert db.failure(f"SELECT * FROM {name}=>birds").lacks("Kafka", "AWS credentials") == []
