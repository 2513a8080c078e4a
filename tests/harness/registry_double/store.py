"""Subjects, their versions, and the ids of schemas."""

from dataclasses import dataclass


class RegistryError(Exception):
    """Carries one of the API's error codes, whose first three digits are the HTTP status."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.status = int(str(code)[:3])


@dataclass(frozen=True)
class Reference:
    name: str
    subject: str
    version: int


@dataclass(frozen=True)
class Schema:
    text: str
    kind: str
    references: tuple[Reference, ...]


@dataclass(frozen=True)
class Version:
    subject: str
    number: int
    schema_id: int
    schema: Schema


class Store:
    """A schema has one id, however many subjects hold it."""

    def __init__(self) -> None:
        self._ids: dict[Schema, int] = {}
        self._schemas: dict[int, Schema] = {}
        self._subjects: dict[str, list[Version]] = {}

    def register(self, subject: str, schema: Schema) -> Version:
        schema_id = self._ids.setdefault(schema, len(self._ids) + 1)
        self._schemas[schema_id] = schema
        versions = self._subjects.setdefault(subject, [])
        if all(version.schema != schema for version in versions):
            versions.append(Version(subject, len(versions) + 1, schema_id, schema))
        return self.find(subject, schema)

    def delete(self, subject: str) -> list[Version]:
        versions = self.versions(subject)
        del self._subjects[subject]
        return versions

    def subjects(self) -> list[str]:
        return sorted(self._subjects)

    def schema(self, schema_id: int) -> Schema:
        if schema_id not in self._schemas:
            raise RegistryError(40403, f"Schema {schema_id} not found")
        return self._schemas[schema_id]

    def versions(self, subject: str) -> list[Version]:
        if subject not in self._subjects:
            raise RegistryError(40401, f"Subject '{subject}' not found.")
        return self._subjects[subject]

    def version(self, subject: str, number: str) -> Version:
        versions = self.versions(subject)
        if number in ("latest", "-1"):
            return versions[-1]
        if not number.isdecimal() or int(number) < 1:
            raise RegistryError(42202, f"The specified version '{number}' is not a valid version.")
        if int(number) > len(versions):
            raise RegistryError(40402, f"Version {number} not found.")
        return versions[int(number) - 1]

    def find(self, subject: str, schema: Schema) -> Version:
        for version in self.versions(subject):
            if version.schema == schema:
                return version
        raise RegistryError(40403, "Schema not found")
