"""A large statement gets its answer or a refusal. `benchmarks/run statements` times larger ones."""

import pytest

from support.large_statements import SHAPES, create_tables


@pytest.fixture(scope="module")
def db(module_skein):
    with module_skein.connect() as client:
        create_tables(client)
        yield client


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.name)
def test_within_the_limits_the_answer_is_right(db, shape):
    statement = shape.build(shape.tested)
    assert statement.answer(db) == statement.rows


@pytest.mark.parametrize(
    "shape", [shape for shape in SHAPES if shape.limit], ids=lambda shape: shape.name
)
def test_beyond_them_the_refusal_names_the_limit(db, shape):
    failure = shape.build(shape.refused).failure(db)
    assert failure.code == "RESOURCE_EXHAUSTED"
    assert not failure.lacks(shape.limit)
