"""A stand-in for Confluent's Schema Registry, written from its published REST API.

No real registry could be installed from Maven Central. This one keeps schemas in memory, exactly as
they were sent: it neither validates them nor checks compatibility.
"""
