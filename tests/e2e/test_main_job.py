"""The main job: join a topic of a million records, an Iceberg table and a native table."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyiceberg.transforms import YearTransform

from support.common import unique
from support.flight import FlightSql
from support.kafka import avro_record
from support.skein import ADMIN_PASSWORD, Skein

PARTITIONS = 4
RECORDS = 1_000_000
CUSTOMERS = 5_000
ORDER = avro_record("Order", order_id="long", note="string", customer_id="long", amount="long")
REGIONS = pd.DataFrame({"id": [1, 2], "name": ["north", "south"]})


@dataclass
class Job:
    skein: Skein
    sql: str
    expected: list[tuple]
    customers: str
    snapshot_id: int


def random_orders(random):
    """Some orders have no customer, so the join must drop rows as well as match them."""
    orders = pd.DataFrame({"order_id": np.arange(RECORDS), "note": "leave at the door"})
    orders["customer_id"] = random.integers(0, CUSTOMERS + 100, RECORDS)
    orders["amount"] = random.integers(-500, 100_000, RECORDS)
    orders["offset"], orders["partition"] = divmod(orders.order_id, PARTITIONS)
    return orders


def random_customers(random):
    """They joined from 2021 to 2025, and a third live in a region that `regions` lacks."""
    days = random.integers(0, 5 * 365, CUSTOMERS).tolist()
    return pa.table(
        {
            "customer_id": np.arange(CUSTOMERS),
            "email": [f"c{number}@example.com" for number in range(CUSTOMERS)],
            "region_id": random.integers(1, 4, CUSTOMERS, dtype=np.int32),
            "joined": [date(2021, 1, 1) + timedelta(day) for day in days],
        }
    )


def answer_by_pandas(orders, customers):
    recent = customers[customers.joined >= date(2024, 1, 1)]
    joined = orders.merge(recent, on="customer_id").merge(
        REGIONS, left_on="region_id", right_on="id"
    )
    totals = joined.groupby("name").agg({"order_id": "size", "amount": "sum", "offset": "max"})
    return list(totals.itertuples(name=None))


@pytest.fixture(scope="module")
def job(kafka, lake, tmp_path_factory):
    random = np.random.default_rng(2024)
    orders, customers = random_orders(random), random_customers(random)

    topic = kafka.create_topic(unique("orders"), PARTITIONS)
    encode = topic.avro(ORDER)
    for partition, records in orders.groupby("partition"):
        topic.send(map(encode, records.to_dict("records")), partition)

    crm = unique("crm")
    lake.catalog.create_namespace(crm)
    table = lake.write_table(f"{crm}.customers", customers, {"joined": YearTransform()})

    with Skein(tmp_path_factory.mktemp("job")) as skein:
        with skein.connect() as db:
            db.run(
                kafka.catalog_sql("bus"),
                f"CREATE TABLE bus=>orders WITH (topic = '{topic.name}')",
                "REFRESH bus=>orders",
                lake.storage_sql("s3"),
                lake.catalog_sql("lake", "public.s3"),
                "CREATE TABLE regions (id INT, name TEXT)",
                "INSERT INTO regions VALUES (1, 'north'), (2, 'south')",
            )
        yield Job(
            skein,
            sql=f"""
                SELECT r.name, count(*), sum(o.amount), max((o.redpanda)."offset")
                FROM bus=>orders o
                JOIN lake=>{crm}.customers c USING (customer_id)
                JOIN regions r ON r.id = c.region_id
                WHERE c.joined >= DATE '2024-01-01' GROUP BY r.name""",
            expected=answer_by_pandas(orders, customers.to_pandas()),
            customers=f"lake=>{crm}.customers",
            snapshot_id=table.current_snapshot().snapshot_id,
        )
    kafka.delete_topic(topic.name)
    lake.drop_namespace(crm)


@pytest.fixture(autouse=True)
def on_each_reader(job, reader):
    with job.skein.connect() as db:
        db.run(f"ALTER KAFKA CATALOG bus WITH (record_reader = '{reader}')")


def test_the_result_equals_that_of_pandas_before_and_after_a_restart(job):
    with job.skein.connect() as db:
        assert sorted(db.rows(job.sql)) == job.expected

    job.skein.restart()

    with job.skein.connect() as db:
        assert sorted(db.rows(job.sql)) == job.expected


def test_explain_shows_each_pin_and_what_was_pushed_down(job):
    with job.skein.connect() as db:
        scans = {scan.table: scan for scan in db.scans(job.sql)}

    assert len(scans) == 3
    orders = scans["bus=>orders"]
    assert orders.pinned == "offsets 0:0..250000, 1:0..250000, 2:0..250000, 3:0..250000"
    assert orders.columns == {"customer_id", "amount", "redpanda.offset"}
    assert orders.splits >= PARTITIONS
    customers = scans[job.customers]
    assert customers.pinned == f"snapshot {job.snapshot_id}"
    assert customers.columns == {"customer_id", "region_id", "joined"}
    assert "joined >=" in customers.filters
    assert customers.files == "2/5"


def test_a_client_can_read_the_first_rows_of_a_large_topic_and_walk_away(job):
    with FlightSql(job.skein.url, "admin", ADMIN_PASSWORD) as wire:
        stream = wire.fetch(wire.query(wire.prepare("SELECT * FROM bus=>orders").handle))
        assert 0 < stream.read_chunk().data.num_rows < RECORDS
        stream.cancel()

    with job.skein.connect() as db:
        assert db.value("SELECT count(*) FROM bus=>orders") == RECORDS
