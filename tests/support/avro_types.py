"""Avro's types, as a schema spells them."""


def logical(base: str, name: str, /, **attributes: object) -> dict[str, object]:
    return {"type": base, "logicalType": name, **attributes}


def array(items: object) -> dict[str, object]:
    return {"type": "array", "items": items}
