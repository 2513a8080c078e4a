"""After any run of writes, deletes and changes of layout, Skein reads the rows that Spark does."""

import itertools
import random

import pytest

SEEDS = range(2)
STEPS = 16
TERMS = ["n", "word", "bucket(3, id)", "truncate(4, n)", "truncate(1, word)", "month(due)"]
VALUES = {
    "n": ["-5", "-1", "0", "3", "4"],
    "word": ["''", "'gås'", "'goose'", "'swan'"],
    "due": ["DATE '1969-11-30'", "DATE '1969-12-31'", "DATE '1970-01-01'", "DATE '2024-02-29'"],
}
TYPES = {"n": "INT", "word": "STRING", "due": "DATE"}


class History:
    def __init__(self, table, seed):
        self.table, self.random = table, random.Random(seed)
        self.ids, self.terms = itertools.count(), set()

    def value(self, column):
        return f"CAST({self.random.choice([*VALUES[column], 'NULL'])} AS {TYPES[column]})"

    def condition(self):
        def comparison(column):
            operator = self.random.choice(["=", "<>", "<", "<=", ">", ">="])
            compared = f"{operator} {self.random.choice(VALUES[column])}"
            return f"{column} {self.random.choice([compared, compared, compared, 'IS NULL'])}"

        columns = self.random.choices(list(VALUES), k=self.random.randint(1, 2))
        return self.random.choice([" AND ", " OR "]).join(map(comparison, columns))

    def insert(self):
        rows = (f"({next(self.ids)}, {', '.join(map(self.value, VALUES))})" for _ in range(12))
        self.table.run(f"INSERT INTO {{t}} VALUES {', '.join(rows)}")

    def delete(self):
        self.table.run(f"DELETE FROM {{t}} WHERE id % 2 = 0 AND ({self.condition()})")

    def update(self):
        self.table.run(f"UPDATE {{t}} SET n = {self.value('n')} WHERE {self.condition()}")

    def delete_equal(self):
        keys = self.random.choice([["n"], ["word"], ["n", "due"]])
        self.table.delete_equal(keys, f"SELECT {', '.join(map(self.value, keys))}")

    def repartition(self):
        term = self.random.choice(TERMS)
        verb = "DROP" if term in self.terms else "ADD"
        self.table.run(f"ALTER TABLE {{t}} {verb} PARTITION FIELD {term}")
        self.terms ^= {term}
        self.insert()

    def compact(self):
        self.table.call(
            "rewrite_data_files", "where => 'n > 3', options => map('rewrite-all', 'true')"
        )

    def upgrade(self):
        self.table.run("ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')")

    def step(self):
        common = [self.insert, self.delete, self.update, self.delete_equal, self.repartition]
        self.random.choice([*common, *common, self.compact, self.upgrade])()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_history(spark_table, seed):
    table = spark_table("(id BIGINT, n INT, word STRING, due DATE)")
    history = History(table, seed)
    history.insert()
    for _ in range(STEPS):
        history.step()

    queries = (f"SELECT id FROM {{t}} WHERE {history.condition()} ORDER BY id" for _ in range(8))
    assert table.check(*queries)
