"""The forms of statement, with their clauses, synonyms and options. Other files go deeper.

A step is `[user[/password]> ]SQL[; SQL...]`, and goes on over deeper lines. It may end in a check:

    == 1,a; 2,NULL      exactly these rows, or `none`
    ## 2                the number of rows that the last statement reports
    ~~ this & no that   what `column,column: row; row` has and lacks, in any case
    !! this & no that   likewise, of the code and message with which the last statement fails

`{a|b}` repeats the step, and all of its braces advance together.
"""

import json
import re
from contextlib import ExitStack
from string import Template
from textwrap import dedent

import pyarrow as pa
import pytest
from adbc_driver_flightsql import dbapi

from support import private_kafka as logins
from support.certificates import Authority
from support.client import Client, Failure
from support.cloud_doubles import APPLICATION, GOOGLE_INSTANCE_TOKEN, ROLE
from support.common import unique
from support.databases import MariaDatabase, PostgresDatabase, SqliteDatabase
from support.ducklake import DuckLake
from support.kafka import PREFIX_BYTES, as_json, avro_record
from support.proto_file import ProtoFile
from support.redpanda_proxy import ENABLED, HttpProxy
from support.rest_door import CLIENT, CatalogDoor, basic, bearer, sigv4
from support.skein import ADMIN_PASSWORD, Skein, run_skein
from support.stores import sas_token

CHOICE = re.compile(r"\{([^{}]*\|[^{}]*)\}")
STEP = re.compile(r"(?:(\w+)(?:/(\S+))?> )?(.*?)(?: (==|~~|!!|##) (.*))?")


def steps(script):
    for step in re.sub(r"\n +", " ", dedent(script).strip()).splitlines():
        pieces = CHOICE.split(step)
        for choices in zip(*(it.split("|") for it in pieces[1::2]), strict=True):
            pieces[1::2] = choices
            yield "".join(pieces)
        if len(pieces) == 1:
            yield step


def has(text, fragments):
    wanted = (it.lower() for it in fragments.split(" & "))
    return all((it.removeprefix("no ") in text.lower()) != it.startswith("no ") for it in wanted)


def outcome(db, sql, counted):
    """The rows as text, or None after a failure, and all that came back."""
    try:
        table = pa.table({"count": [db.count(sql)]}) if counted else db.arrow(sql)
    except (dbapi.Error, pa.ArrowException, OSError) as error:
        return None, str(Failure.of(error))
    cells = zip(*(column.to_pylist() for column in table.columns), strict=True)
    rows = "; ".join(",".join(map(str, row)) for row in cells).replace("None", "NULL") or "none"
    return rows, f"{','.join(table.column_names)}: {rows}"


def pairs(options, between=" = "):
    return ", ".join(f"{key}{between}'{value}'" for key, value in options.items())


class Player:
    """Keeps each user's session, and the values of `$names`, from one script to the next."""

    def __init__(self, skein, stack, **values):
        self.skein, self.stack, self.values, self.sessions = skein, stack, values, {}

    def let(self, **values):
        self.values |= values

    def __call__(self, script):
        wrong = []
        for step in steps(script):
            user, password, sql, mark, expected = STEP.fullmatch(step).groups()
            *before, last = map(self.fill, sql.split("; "))
            db = self.session(user or "admin", password or "pw")
            expected = self.fill(expected or "")
            try:
                db.run(*before)
            except dbapi.Error as error:
                wrong.append(f"{step}\n    stopped early with {error}")
                continue
            rows, found = outcome(db, last, counted=mark == "##")
            right = rows == expected if mark in ("==", "##") else has(found, expected)
            if not right or (rows is None) != (mark == "!!") or "INTERNAL" in found:
                wrong.append(f"{step}\n    gave {found}")
        if wrong:
            pytest.fail("\n".join(wrong), pytrace=False)

    def fill(self, text):
        return Template(text).substitute(self.values)

    def session(self, user="admin", password="pw"):
        if (user, password) not in self.sessions:
            given = ADMIN_PASSWORD if user == "admin" else password
            self.sessions[user, password] = self.stack.enter_context(
                self.skein.connect(given, user=user)
            )
        return self.sessions[user, password]


@pytest.fixture
def play(request, tmp_path, cloud_variables, dead_address):
    """On a server of its own, whose every way to a cloud leads to a double."""
    (folder := tmp_path / "files").mkdir()
    flags = ["--allow-path", folder, *getattr(request, "param", [])]
    with Skein(tmp_path, flags, variables=cloud_variables) as skein, ExitStack() as stack:
        yield Player(skein, stack, dir=folder, dead=dead_address)


@pytest.fixture
def bus(play, kafka):
    """Defines `$bus`, the options of a Kafka catalog."""
    addresses = {"initial_brokers": kafka.brokers, "schema_registry_url": kafka.registry_url}
    play.let(bus=pairs(addresses), brokers=kafka.brokers)


@pytest.fixture
def ice(play, reference):
    """The storage `s`, and the writable Iceberg catalog `ice`. `$ns` is a name that it lacks."""
    play.let(ns=unique("ns"), uri=f"uri = '{reference.url}'")
    play.session().run(reference.store.storage_sql("s"))
    play("CREATE ICEBERG CATALOG ice STORAGE s WITH ($uri, writable = 'true')")


def test_queries_native_objects_and_sessions(play):
    play("""
    CREATE SCHEMA {|IF NOT EXISTS }a; CREATE TYPE a.p{1|2} AS (x INT, y STRUCT<z INT>)
    CREATE TABLE t (n INT, "Up" TEXT, p a.p1); INSERT INTO t VALUES (NULL, 'b', NULL), (1, 'a',
      ROW(2, ROW(3))), (2, 'B', ROW(NULL, NULL)), (3, 'a', ROW(1, ROW(9)))
    SELECT {(p).x|(t.p).x|p.x|((p).y).z|up|`Up`|T.N} FROM t WHERE n = 1 == {2|2|2|3|a|a|1}
    SELECT (p).* FROM t WHERE n = 1 ~~ x,y: 2,
    SELECT n FROM t {WHERE p IS NULL|ORDER BY n|ORDER BY p} == {NULL|1; 2; 3; NULL|3; 1; 2; NULL}
    SELECT count(*) FROM {t JOIN t u USING (p)|(SELECT p FROM t GROUP BY p) g} == {3|4}
    SELECT 7 / 2, 0.1 + 0.2, TRY_CAST('x' AS INT), '{"a": {"b": 1}}'::JSON -> 'a' ->> 'b',
      max_by("Up", n), min_by(n, "Up") FROM t == 3,0.3,NULL,1,a,2
    SELECT {2147483647::INT + 1::INT|9223372036854775807 + 1} !! INVALID_ARGUMENT
    WITH w AS (SELECT * FROM t) SELECT n FROM w QUALIFY row_number() OVER (ORDER BY n) = 2 == 2
    SELECT DISTINCT ON (up) up, n FROM t ORDER BY up, n DESC == B,2; a,3; b,NULL
    SELECT up, count(*) FROM t GROUP BY ALL ORDER BY 1 == B,1; a,2; b,1
    SELECT {UNNEST([1, 2])|* FROM UNNEST([1, 2])} == 1; 2
    CREATE TABLE {|IF NOT EXISTS }c AS SELECT n FROM t; CREATE VIEW v{1|2} AS SELECT sum(n) FROM c
    {UPDATE c SET n = n * 2|DELETE FROM c WHERE n = 2|TRUNCATE c}; SELECT * FROM v1 == {12|10|NULL}
    DROP {VIEW v2|TABLE c}; DROP {VIEW|TABLE} IF EXISTS {v2|c}; SELECT * FROM {v2|c} !! NOT_FOUND
    DESCRIBE {TABLE t|t} ~~ database_name,table_name,name,type,nullable: default,t,n,
    {DESCRIBE DATABASE|SHOW TABLES|SHOW DATABASES} ~~ {name: t; v1|v1|database_name: default}
    SHOW ALL TABLES ~~ database_name,schema_name,table_name,table_type: & default,public,v1,VIEW
    SELECT count(*) > 0 FROM {system.queries|system.nodes|system.execs} == True
    SHOW {timezone|search_path} == {UTC|public}
    SET {timezone TO 'Asia/Tokyo'|application_name = 'x'|search_path TO a, public}; SHOW
      {timezone|application_name|search_path} == {Asia/Tokyo|x|a, public}
    CREATE DATABASE d; USE d; CREATE TABLE t AS SELECT 5; SELECT * FROM "default".d.t == 5
    USE public; DROP DATABASE {|IF EXISTS }d; SELECT * FROM d.t !! NOT_FOUND
    BEGIN; SELECT 1; ROLLBACK; BEGIN; DELETE FROM t WHERE n = 3; COMMIT; SELECT max(n) FROM t == 2
    BEGIN; DELETE FROM t WHERE n = 2; ROLLBACK !! stand
    CREATE TEMP TABLE mine AS SELECT max(n) FROM t; SELECT * FROM mine == 1
    admin/again> SELECT * FROM mine !! NOT_FOUND
    {CREATE SCHEMA staging|DROP SCHEMA staging|CREATE TABLE staging.t (n INT)} !! staging
    CREATE TABLE m (__mo_{message_id|read_size} BIGINT) !! __mo_
    CREATE TABLE kafka (kafka INT) ENGINE = kafka; SELECT count(kafka) FROM kafka == 0
    {DETACH "default"|SELECT * FROM t AT (VERSION => 1)} !! INVALID_ARGUMENT
    """)


def test_storages_secrets_and_copy(play, s3, gcs, azure, azure_tls, strict_s3, identities):
    key = json.loads(gcs.credentials["service_account_key"])
    keys, temporary = s3.credentials, identities.temporary_keys()
    play.let(s3=s3.url, gs=gcs.url, az=azure.url, tls=azure_tls.url)
    play.let(s3_at=s3.address["endpoint"], minio=strict_s3.address["endpoint"])
    play.let(gs_at=gcs.address["endpoint"], strict=strict_s3.url, **keys, **temporary)
    play.let(gs_key=json.dumps({**key, "gcs_base_url": gcs.address["endpoint"]}))
    play.let(az_at=pairs(azure.address), tls_at=pairs(azure_tls.address))
    play.let(az_key=pairs(azure.credentials), sas=sas_token(), keys=pairs(keys))
    play.let(app=pairs(APPLICATION), app_cred=pairs(azure_tls.address | APPLICATION, " "))
    play.let(az_cred=pairs(azure.address | azure.credentials, " "), role=ROLE)
    play.let(in_az=azure.prefix, spaced=", ".join(f"'{k}' '{v}'" for k, v in keys.items()))
    play("""
    CREATE SCHEMA a; CREATE TABLE t AS SELECT 1 AS n, 'x' AS w UNION ALL SELECT 2, NULL ORDER BY 1
    CREATE STORAGE {|IF NOT EXISTS }a.s TYPE = S3 WITH (URL = '$s3', endpoint = '$s3_at', $keys,
      region = 'us-east-1', path_style = {1|'0'}, use_http = TRUE)
    CREATE STORAGE {g|z|sas|app|temp|assumed} TYPE = {gcs|ABS|ABS|ABS|S3|S3} WITH ( url =
      '{$gs|$az|$az/sas|$tls|$strict|$strict/role}', {endpoint = '$gs_at', service_account_key =
      '$gs_key'|$az_at, $az_key|$az_at, sas_token = '$sas'|$tls_at, $app|endpoint = '$minio',
      access_key_id = '$AccessKeyId', secret_access_key = '$SecretAccessKey', session_token =
      '$SessionToken'|endpoint = '$minio', $keys, role_arn = '$role'})
    COPY t TO '{$s3|$gs|$az|$az/sas|$tls|$strict|$strict/role|local://$dir|$dir}/t.csv' ## 2
    COPY t TO '{az|wasbs|abfss}://lake/$in_az/u.csv' (STORAGE z) ## 2
    TEST STORAGE {a.s|g|z} ~~ check,ok,detail: identity,True & endpoint,True & tls,True & list,True
      & read,True
    ALTER STORAGE {|IF EXISTS }a.s {|TYPE = S3 }WITH (region = 'r{1|2}'); DESCRIBE STORAGE a.s ~~
      region,r{1|2} & $s3_at & no $secret_access_key
    SELECT * FROM system.storage_connections ~~ name,type,schema_name,database_name,parameters: &
      s,s3,a,default & g,gcs & z,azure & no $secret_access_key & no PRIVATE KEY
    ALTER STORAGE a.s TYPE = GCS !! type
    CREATE STORAGE x TYPE = {AZURE|GCS|S3|S3|S3|S3|S3|S3} WITH (endpoint = '$s3_at', {$az_key|region
      = 'r'|$keys, what = 1|$keys, $keys|$keys, url = 'gs://b'|$keys, path_style = 'x'|$keys, secret
      = 'k'|url = '$s3'}) !! {AZURE|GCS & region|what|access_key_id|url|path_style|secret|ambient}
    CREATE STORAGE x TYPE = ABS WITH ({endpoint = '$s3_at', $az_key|$az_at, tenant_id = 't'}) !!
      {account_name|client_id}
    COPY t TO '$s3{-old|/../hr}/t.csv' (STORAGE a.s) !! PERMISSION_DENIED
    CREATE STORAGE tie TYPE = ABS WITH (url = '$az', $az_at, $az_key); COPY t TO '$az/v' !! tie
    DROP STORAGE {a.s|g|z|tie}; DESCRIBE STORAGE {a.s|g|z|tie} !! NOT_FOUND
    {DROP STORAGE IF EXISTS g|ALTER STORAGE IF EXISTS g WITH (url = '$gs')}
    SELECT count(*) FROM '$s3/t.csv' !! $s3
    COPY t TO '{$s3|$gs|$strict}/v.csv' (AWS_CRED(AWS_REGION 'us-east-1', ENDPOINT
      '{$s3_at|$minio|$minio}', AWS_KEY_ID '{$access_key_id|$access_key_id|$AccessKeyId}',
      AWS_PRIVATE_KEY '{$secret_access_key|$secret_access_key|$SecretAccessKey', AWS_SESSION_TOKEN
      '$SessionToken}')) ## 2
    COPY t TO '{$gs|$tls}/v.csv' ({GCS_CRED('$gs_key')|AZURE_CRED($app_cred)}) ## 2
    COPY t TO '$s3/v.csv' (AWS_CRED(AWS_REGION 'r', ENDPOINT '$s3_at')) !! AWS_KEY_ID
    CREATE {|OR REPLACE }PERSISTENT SECRET k (TYPE S3, PROVIDER CONFIG, KEY_ID '$AccessKeyId',
      SECRET '{wrong|$SecretAccessKey}', SESSION_TOKEN '$SessionToken', REGION 'us-east-1', ENDPOINT
      '$minio', PATH_STYLE TRUE, SCOPE '$strict')
    CREATE PERSISTENT SECRET {kg|kz} (TYPE {GCS|AZURE}, PROVIDER CONFIG, SCOPE '{$gs|$az}',
      {ENDPOINT '$gs_at', SERVICE_ACCOUNT_KEY '$gs_key'|$az_cred}); SELECT count(*) FROM
      '{$gs|$az}/t.csv' == 2
    CREATE STORAGE {k|kg|kz} TYPE = {S3|GCS|ABS} WITH (secret = '{k|kg|kz}'); COPY t TO
      '{$strict|$gs|$az}/w.csv' (STORAGE {k|kg|kz}) ## 2
    SHOW SECRETS ~~ k,S3,active,2 & no $SecretAccessKey & no $strict
    SELECT * FROM system.queries ~~ no $SecretAccessKey & no $secret_access_key & no PRIVATE KEY
    DROP PERSISTENT SECRET {|IF EXISTS }k; COPY t TO '$strict/w.csv' (STORAGE k) !! secret
    BEGIN; CREATE PERSISTENT SECRET c (TYPE S3, KEY_ID 'a', SECRET 'b', ENDPOINT '$minio') !! BEGIN
    COMMIT; CREATE PERSISTENT SECRET c (TYPE S3, PROVIDER ENV, ENDPOINT '$minio') !! provider
    CREATE TABLE u (n BIGINT, w TEXT)
    COPY t TO '$dir/{a|b|c|d|e.parquet|f.orc}' {(FORMAT csv)|WITH (FORMAT Parquet)|(FORMAT
      ORC)|(FORMAT JSON, COMPRESSION GZIP)||}; TRUNCATE u; COPY u FROM
      '$dir/{a|b|c|d|e.parquet|f.orc}' {|WITH (FORMAT PARQUET)|(FORMAT orc)|(FORMAT JSON)||}; SELECT
      * FROM u ORDER BY n == 1,x; 2,NULL
    SELECT max(n) FROM {read_parquet('$dir/b')|read_orc('$dir/c')|read_json('$dir/d')|'$dir/*.orc'}
      == 2
    COPY t (w, n) TO STDOUT (HEADER {ON|TRUE|1|OFF|FALSE|0}, DELIMITER ':', NULL '?') ~~ ?:2 &
      {|||no |no |no }w:n
    SELECT n, w INTO '$dir/h' (HEADER ON, DELIMITER ':', NULL '?') FROM t ## 2
    TRUNCATE u; COPY u FROM '$dir/h' ({HEADER 1, |}DELIMITER ':', NULL '?'); SELECT count(w) FROM u
      == 1
    SELECT sum(n) FROM read_csv('$dir/h', delimiter => ':', header => true) == 3
    COPY (SELECT * FROM t) TO '$dir/p/' (FORMAT PARQUET, PARTITION_BY (n){|, OVERWRITE}); SELECT w
      FROM '$dir/p' WHERE n = 1 == x
    COPY t TO {'$dir/p/'|'$dir/../out'|STDOUT (FORMAT PARQUET)} !! {OVERWRITE|PERMISSION_DENIED|CSV}
    CREATE EXTERNAL TABLE {b|c|d|h} STORED AS {PARQUET|ORC|JSON|CSV OPTIONS ('delimiter' ':')}
      LOCATION '$dir/{b|c|d|h}'; SELECT sum(n) FROM staging.{b|c|d|h} == 3
    CREATE EXTERNAL TABLE a.v (n INT, w TEXT) STORED AS CSV OPTIONS ('endpoint' '$s3_at', $spaced)
      LOCATION '$s3/v.csv'; SELECT sum(n) FROM a.v == 3
    """)
    assert all(store.files()["t.csv"] == b"1,x\n2,\n" for store in (s3, gcs, azure, azure_tls))
    script = "COPY t FROM STDIN;\n3,y\n\\.\nCOPY (SELECT * FROM t WHERE n > 1) TO STDOUT"
    shell = run_skein("sql", "--url", play.skein.url, "-c", script, SKEIN_PASSWORD=ADMIN_PASSWORD)
    assert {"2,", "3,y"} <= set(shell.stdout.splitlines()), shell.stderr


def test_kafka_catalogs_and_topic_tables(play, bus, create_topic):
    avro, proto, plain, loop = (create_topic() for _ in range(4))
    old = avro.avro(avro_record("R", id="long", gone="string"))({"id": 1, "gone": "g"})
    nested = avro_record("R", id="long", at=avro_record("At", x="int"))
    nested["fields"][1]["default"] = {"x": 0}
    new, key = avro.avro(nested)({"id": 2, "at": {"x": 7}}), avro.flat("avro", key=True, k="long")
    avro.send([old, new, b"bad", None], key=key({"k": 5}), headers=[("h", b"\xff")])
    file = ProtoFile("package p; message A { int64 a = 1; } message B { uint64 b = 1; }")
    value, key = (
        proto.protobuf(file, "p.B")({"b": 3}),
        proto.protobuf(file, "p.B", key=True)({"b": 4}),
    )
    proto.send([value[PREFIX_BYTES + 2 :]], key=key[PREFIX_BYTES + 2 :])
    plain.send(as_json({"a": 1}, {"a": 2}), key=b"k")
    loop.send([loop.avro(avro_record("L", next=["null", "L"]))({"next": None})])
    play.let(avro=avro.name, proto=proto.name, plain=plain.name, loop=loop.name)
    play("""
    CREATE SCHEMA a
    CREATE {KAFKA|REDPANDA} CATALOG {|IF NOT EXISTS }a.k WITH ($bus, connection_timeout =
      {20000|'1'}, rd_kafka_debug = 'conf')
    CREATE TABLE {|IF NOT EXISTS }a.k=>t WITH (topic = '{$avro|$plain}', header_value_type =
      'STRING', key_decode_mode = 'schema_id_prefix')
    SELECT id FROM k=>t !! $avro & partition 0 & offset 2
    ALTER TABLE {|IF EXISTS }a.k=>t WITH (error_handling_policy = '{drop_record|FILL_NULL}'); SELECT
      id FROM k=>t x ORDER BY (x.redpanda).offset == 1; 2; NULL{|; NULL}
    SELECT (redpanda)."offset", (redpanda_raw).value FROM k=>t WHERE redpanda_raw IS NOT NULL ==
      2,b'bad'
    SELECT * FROM {k=>t|k.public.t|a.k=>T} WHERE id = 2 ~~ id,at: 2,
    SELECT (redpanda).partition, (redpanda).timestamp > TIMESTAMP '2020-01-01', (redpanda).key.k,
      (redpanda).headers[1].value, (redpanda).timestamp_type, _tombstone FROM k=>t ORDER BY
      (redpanda)."offset" DESC LIMIT 1 == 0,True,5,\ufffd,0,True
    SELECT "at" ->> 'x' FROM k=>t WITH (struct_mapping_policy = 'JSON') WHERE id = 2 == 7
    ALTER TABLE k=>t WITH (schema_lookup_policy = 'SCHEMA_ID'); SELECT gone FROM k=>t !! gone
    REFRESH a.k=>t; SELECT gone, "at".x FROM k=>t WHERE id > 0 ORDER BY id == g,NULL; NULL,7
    ALTER TABLE k=>t WITH ({key_decode_mode|header_value_type} = 'binary') !! {key_decode|header}
    {INSERT INTO k=>t (id) VALUES (1)|DELETE FROM k=>t|ALTER TABLE k=>t ADD n INT|SELECT * FROM k=>t
      AT (VERSION => 1)|SELECT * FROM k=>t WITH (topic = '$plain')} !! INVALID_ARGUMENT
    CREATE TABLE k=>x WITH (topic = '$avro', {struct_mapping_policy =
      'FLATTEN'|struct_mapping_policy = 'VARIANT'|schema_lookup_policy = 'SCHEMA_ID',
      confluent_wire_protocol = true| key_confluent_wire_protocol = true|what = 1}) !!
      {support|support|wire_protocol|wire_protocol|what}
    CREATE TABLE k=>x WITH (topic = '{$loop|$proto|$plain}') !! {next &
      JSON|message_full_name|$plain-value}
    CREATE TABLE k=>l WITH (topic = '$loop', struct_mapping_policy = 'JSON'); SELECT * FROM k=>l ==
      NULL
    CREATE TABLE k=>p WITH (topic = '$proto', schema_subject = '$proto-value', schema_lookup_policy
      = 'LATEST', output_schema_message_full_name = 'p.B', confluent_wire_protocol = 'false',
      key_decode_mode = 'schema_latest', key_schema_subject = '$proto-key',
      key_schema_message_full_name = 'p.B'); SELECT b, _key.b FROM k=>p == 3,4
    SELECT _key.k FROM k=>t WITH (key_decode_mode = 'schema_latest', key_confluent_wire_protocol =
      TRUE) LIMIT 1 == 5
    CREATE TABLE k=>{j|d (a TEXT)|s|b} WITH (topic = '$plain', key_decode_mode = 'string',
      value_decode_mode = '{json|json|string|binary}', max_time_disorder = '1 hour'); SELECT _key,
      {a + 1|concat(a, '!')|value ->> 'a'|hex(value), from_utf8(value) ->> 'a'} FROM k=>{j|d|s|b}
      LIMIT 1 ~~ : k,{2|1!|1|7b2261223a20317d,1}
    SELECT * FROM k{=>|.public.}"$plain" ~~
      a,_timestamp,_partition,_offset,_key,_headers,_tombstone: 1,
    ALTER {KAFKA|REDPANDA} CATALOG {|IF EXISTS }a.k WITH (discover_topics = {false|'FALSE'}); SELECT
      * FROM k=>"$plain" !! NOT_FOUND
    {SHOW KAFKA CATALOGS|SHOW REDPANDA CATALOGS|SELECT * FROM system.kafka_connections} ~~
      database_name,namespace_name,name,options,iceberg_catalog: default,a,k, & initial_brokers:
      $brokers
    {SHOW CATALOGS|SELECT * FROM system.catalogs} ~~ name,namespace_name,type: k,a,REDPANDA
    {SHOW KAFKA TABLES|SHOW REDPANDA TABLES a.k|SELECT * FROM system.kafka_sources} ~~
      database_name,namespace_name,name,connection_name,topic_name,subject_name,lookup_policy, &
      error_handling_policy,struct_mapping_policy,output_schema_full_message_name: &
      t,k,$avro,,RECORD_SCHEMA_ID,FILL_NULL,COMPOUND, & $proto-value,LATEST_SCHEMA,FAIL,COMPOUND,p.B
    DESCRIBE {REDPANDA CATALOG k|KAFKA CATALOG a.k|TABLE k=>p} ~~ {table_name,topic_name|t,$avro|:
      k,p,b,}
    {SHOW TABLES FROM k|TEST CATALOG k} ~~ {k,public,j|brokers,True & registry,True}
    {DROP KAFKA CATALOG k|CREATE KAFKA CATALOG k WITH ($bus)} !!
      {FAILED_PRECONDITION|ALREADY_EXISTS}
    DROP TABLE {a.k=>t|k=>l|k=>p|k=>j|k=>d|k=>s|k=>b|IF EXISTS k=>t}
    ALTER TABLE IF EXISTS k=>t WITH (topic = 'x'); DROP REDPANDA CATALOG a.k; SHOW CATALOGS == none
    DROP KAFKA CATALOG IF EXISTS k; ALTER KAFKA CATALOG IF EXISTS k WITH ($bus)
    CREATE KAFKA CATALOG k WITH ($bus, {sasl_mechanism = 'GSSAPI'|key_store_key = 'x'|truststore =
      '/x'}) !! {sasl_mechanism|key_store_cert|truststore}
    """)


def test_kafka_logins(play, private_kafka, registry_door):
    identity = private_kafka.authority.issue(unique("client"))
    login = {"sasl_user": logins.USER, "sasl_password": logins.PASSWORD}
    play.let(**private_kafka.listeners, login=pairs(login), secret=pairs(login, " "))
    play.let(key=identity.key.read_text(), cert=identity.certificate.read_text())
    play.let(trust=f"truststore = '{private_kafka.authority.certificate.read_text()}'")
    play.let(aws=pairs({**logins.AWS_KEYS, "aws_region": logins.AWS_REGION}))
    with private_kafka.topics() as create_topic:
        (topic := create_topic()).send([b"7"])
        play.let(topic=topic.name, registry=registry_door.url, password=logins.PASSWORD)
        play("""
        CREATE PERSISTENT SECRET k (TYPE KAFKA, PROVIDER CONFIG, SASL_MECHANISM 'SCRAM-SHA-512',
          $secret)
        CREATE OR ALTER KAFKA CATALOG k WITH (initial_brokers = {'$PLAINTEXT', security_protocol =
          'PLAINTEXT'|'$SSL', $trust|'$MUTUAL', $trust, security_protocol = 'SSL', key_store_key =
          '$key', key_store_cert = '$cert'|'$SASL_SSL', $trust, $login, sasl_mechanism =
          'PLAIN'|'$SASL_PLAINTEXT', secret = 'k', security_protocol = 'SASL_PLAINTEXT'|'$IAM',
          $trust, $aws, sasl_mechanism = 'AWS_MSK_IAM'|'$SASL_SSL', $trust, $login, sasl_mechanism =
          'scram-sha-256', security_protocol = 'SASL_SSL'}); SELECT value FROM k=>$topic == 7
        ALTER KAFKA CATALOG k WITH (schema_registry_url = '$registry', $login{|,
          schema_registry_user = 'r', schema_registry_password = 'p'}); SELECT value FROM k=>$topic
          == 7
        SHOW KAFKA CATALOGS ~~ sasl_user & no $password
        CREATE EXTERNAL TABLE e (n INT) ENGINE = KAFKA WITH ('brokers' = '$SASL_PLAINTEXT', 'topic'
          = '$topic', 'secret' = 'k', 'autocommit' = 't'); SELECT * FROM e == 7
        """)
    assert registry_door.logins_seen == {f"{logins.USER}:{logins.PASSWORD}", "r:p"}


def test_kafka_external_tables(play, bus, create_topic):
    topic, group = create_topic(partitions=2), unique("group")
    topic.send([b'0\t"a\tb"\r\n', b"1\tb", b"2\tc"], key=b"k")
    topic.send([*as_json({"w": None, "n": 5, "more": 1}), b"{"], partition=1)
    play.let(topic=topic.name, group=group)
    play("""
    CREATE DATABASE d
    CREATE EXTERNAL TABLE {|IF NOT EXISTS }d.e (n INT, w VARCHAR(9)) ENGINE = KAFKA WITH ("Brokers"
      = ' $brokers , $brokers', 'topic' = ' $topic ', 'separator' = '{\t|,}'); USE d
    CREATE EXTERNAL TABLE {j|auto|dead} (n INT, w TEXT) ENGINE = KAFKA WITH ('topic' = '$topic',
      'brokers' = {'$brokers', 'partition' = '1', 'format' = 'JSONL'|'$brokers', 'autocommit' = 'T',
      'group' = '$group', 'separator' = '\t'|'$dead', 'autocommit' = '0'})
    SHOW CREATE TABLE j ~~ Table,Create Table: j, & "brokers" = '$brokers', "topic" = '$topic',
      "partition" = '1', "autocommit" = 'false', "group" = 'mo_kafka_d_j', "format" = 'jsonl' & no
      separator
    {DESCRIBE e|SELECT LAST_KAFKA_MESSAGE_ID()} ~~ {e,w, & no __mo|: NULL}
    SELECT * FROM e WHERE __mo_read_start_id = COALESCE(LAST_KAFKA_MESSAGE_ID(), -1) AND 2 =
      __mo_read_size == {0,a\tb; 1,b|2,c|none}
    SELECT __mo_message_id, __mo_message_ts < now(), __mo_message_key, __mo_message_value,
      __mo_file_line, __mo_read_start_id, __mo_read_size, __mo_read_timeout FROM e WHERE
      __mo_read_start_id = 1 AND __mo_read_start_id = 2 - 1 AND __mo_read_timeout = 1 ==
      2,True,k,2\tc,NULL,1,0,1
    SELECT n FROM e WHERE __mo_read_start_id = {0|2|0 AND __mo_read_size = NULL|0 AND __mo_read_size
      > 0|0 AND __mo_read_size = 1 AND __mo_read_timeout = 0|-1 LIMIT 1} == {1;
      2|none|none|none|1|0}
    SELECT LAST_KAFKA_MESSAGE_ID() == 1
    SELECT n FROM auto {WHERE __mo_read_start_id = -1|WHERE __mo_read_start_id = 0|} == {none|0; 1;
      2|0; 1; 2}
    SELECT * FROM j WHERE __mo_read_start_id = -1 {AND __mo_read_size = 1 ==|!!} {5,NULL|offset 1}
    SELECT n, __mo_error_message > '', __mo_error_text FROM j WHERE __mo_read_start_id = 0 ==
      NULL,True,{
    SELECT * FROM dead WHERE __mo_read_start_id {> 0|= -2|= 1.5|= 1 AND __mo_read_start_id = 2|= 1
      AND __mo_read_size = -1|= 1 AND __mo_read_timeout = 2147483649} !! INVALID_ARGUMENT &
      __mo_read
    SELECT * FROM {e WHERE __mo_read_start_id = 3|auto, auto b} !! {offset|INVALID_ARGUMENT}
    {INSERT INTO e VALUES (1, 'a')|UPDATE e SET n = 1|DELETE FROM e|ALTER TABLE e ADD x INT|ALTER
      TABLE e RENAME TO f|CREATE TABLE f LIKE e} !! INVALID_ARGUMENT
    CREATE EXTERNAL TABLE x (n INT) ENGINE = KAFKA{| WITH ('brokers' = '$dead')} !! {brokers|topic}
    CREATE EXTERNAL TABLE x (n INT) ENGINE = KAFKA WITH ('brokers' = '$dead', 'topic' = 't',
      {'partition' = '-1'|'autocommit' = 'yes'|'group' = ' '|'format' = 'avro'|'separator' =
      'ab'|'format' = 'jsonl', 'separator' = ','|'TOPIC' = 'u'|'what' = '1'}) !!
      {partition|autocommit|group|format|separator|separator|topic|what}
    """)
    assert topic.committed_offset(group) == 3
    db = play.session()
    ((_, definition),) = db.rows("SHOW CREATE TABLE e")
    db.run("DROP TABLE e", definition)
    assert db.rows("SHOW CREATE TABLE e") == [("e", definition)]


def test_iceberg_definitions_and_time_travel(play, ice, reference):
    play("""
    CREATE NAMESPACE {|IF NOT EXISTS |}ice=>$ns{||.deep} {WITH (team = 'geese')||}
    CREATE TYPE pt AS (x INT); CREATE TYPE odd AS (u UUID)
    CREATE TABLE {|IF NOT EXISTS }ice=>$ns.all_types (a BOOL NOT NULL, b INT NULL, c BIGINT, d REAL,
      e DOUBLE PRECISION, f DATE, g TIME, h TIMESTAMP, i TIMESTAMPTZ, j TEXT, k BYTEA, l NUMERIC(5,
      2), m NUMERIC, n INT[], o pt, p DATE, q DATE) PARTITION BY (a, bucket(4, b), truncate(2, j),
      year(f), month(p), day(q), hour(h), o.x) WITH (team = 'swans')
    CREATE TABLE ice=>$ns.x (c
      {INTERVAL|JSON|JSONB|UUID|GEOMETRY|GEOGRAPHY|POINT|INT16|INT32|odd[]}) !! INVALID_ARGUMENT &
      {"c"|"c"|"c"|"c"|"c"|"c"|"c"|"c"|"c"|.u"}
    CREATE TABLE ice=>{x (n INT)|$ns.x|$ns.x (n INT) PARTITION BY (bucket(0, n))|$ns.x (n INT)
      PARTITION BY (truncate(2147483648, n))} !! INVALID_ARGUMENT
    CREATE TABLE ice=>$ns.{deep.t|t} {PARTITION BY (n) |}AS SELECT 1 AS n; INSERT INTO
      ice=>$ns.{deep.t|t} VALUES (2) ## 1
    SELECT sum(n) FROM {ice=>$ns.deep.t|public.ice=>$ns.t|ice.$ns.t} == 3
    SELECT sum(n) FROM ice."$ns.deep".t == 3
    EXPLAIN SELECT * FROM ice=>$ns.deep.t WHERE n > 1 ~~ files=1/2
    """)
    wide, table = (reference.client.load_table(play.fill(f"$ns.{it}")) for it in ("all_types", "t"))
    assert ", ".join(re.sub(r"\d+: ", "", str(it.field_type)) for it in wide.schema().fields) == (
        "boolean, int, long, float, double, date, time, timestamp, timestamptz, string, binary, "
        "decimal(5, 2), decimal(18, 0), list<int>, struct<x: optional int>, date, date"
    )
    transforms = " ".join(str(it.transform) for it in wide.spec().fields)
    assert transforms == "identity bucket[4] truncate[2] year month day hour identity"
    assert [it.name for it in wide.schema().fields if it.required] == ["a"]
    assert wide.properties["team"] == "swans"
    assert reference.client.load_namespace_properties(play.fill("$ns"))["team"] == "geese"
    first = table.snapshots()[0]
    table.manage_snapshots().create_tag(first.snapshot_id, "tag").commit()
    play.let(id=first.snapshot_id, ms=first.timestamp_ms, file=table.metadata_location)
    play("""
    SELECT sum(x.n) FROM ice=>$ns.t {AT (SNAPSHOT => $id)|AT (REF => 'tag')|AT (REF => 'main')|AT
      (TIMESTAMP => to_timestamp_millis($ms))|TIMESTAMP AS OF '2999-01-01'} x == {1|1|3|1|3}
    SELECT * FROM ice=>$ns.t AT ({SNAPSHOT => 12345|REF => 'lost'|TIMESTAMP => '2001-01-01'}) !!
      {12345|lost|2001}
    SHOW HISTORY ice=>$ns.t ~~ $id, & append,tag
    CREATE EXTERNAL TABLE e STORED AS ICEBERG LOCATION '$file'
    SELECT sum(n) FROM {staging.e|iceberg_scan('$file')} == 3
    CREATE SCHEMA a
    CREATE ICEBERG CATALOG {|IF NOT EXISTS }a.c STORAGE public.s WITH ($uri, warehouse = 'w{|2}',
      allowed_namespaces = ' $ns.deep , other', flat_namespaces = false); REFRESH a.c=>$ns.deep.t
    {SHOW ICEBERG CATALOGS|SELECT * FROM system.iceberg_catalogs} ~~
      name,uri,warehouse,auth_type,namespace_name,database_name: & ,w,,a,default & ,,,public,default
    {SHOW ICEBERG TABLES|SHOW ICEBERG TABLES a.c|SELECT * FROM system.iceberg_tables} ~~
      database_name,namespace_name,catalog_name,name,oid: & default,a,c,$ns.deep.t,
    {DESCRIBE ICEBERG CATALOG c|TEST CATALOG c|SHOW CATALOGS} ~~ {warehouse,w & flat_ &
      allowed_|scope,True|c,a,ICEBERG}
    {SELECT * FROM c=>$ns.t|REFRESH c=>$ns.t|INSERT INTO c=>$ns.deep.t VALUES (1)} !!
      {$ns|$ns|writable}
    ALTER ICEBERG CATALOG c {|STORAGE lost |STORAGE s |STORAGE s |STORAGE s |STORAGE s }WITH
      ({warehouse = 'x'|warehouse = 'x'|allowed_namespaces = 'a,,b'|allowed_namespaces = 'a,
      a.b'|flat_namespaces = true|username = 'u'}) !!
      {STORAGE|lost|allowed_namespaces|allowed_namespaces|allowed_namespaces|auth_type}
    ALTER ICEBERG CATALOG {|IF EXISTS }a.c STORAGE s WITH (read_only = 'true'); DROP TABLE
      c=>$ns.deep.t !! read
    ATTACH CATALOG ice AS i; CREATE VIEW v AS SELECT sum(n) FROM i.$ns.t JOIN c=>$ns.deep.t USING
      (n)
    {SHOW DATABASES|DESCRIBE i.$ns.t} ~~ {; i;|,n,}
    {ATTACH CATALOG c AS i|DETACH i; SELECT * FROM i.$ns.t} !! {ALREADY_EXISTS|NOT_FOUND}
    SELECT * FROM v == 3
    {DROP NAMESPACE ice=>$ns.deep|DROP NAMESPACE ice=>$ns CASCADE|DROP STORAGE s} !!
      {empty|support|FAILED_PRECONDITION}
    DROP {TABLE ice=>$ns.t|TABLE ice=>$ns.deep.t PURGE|TABLE IF EXISTS ice=>$ns.t PURGE|NAMESPACE
      ice=>$ns.deep RESTRICT|NAMESPACE IF EXISTS ice=>$ns.deep|ICEBERG CATALOG a.c|ICEBERG CATALOG
      IF EXISTS c}
    ALTER ICEBERG CATALOG IF EXISTS c STORAGE s WITH ($uri); SHOW CATALOGS == ice,public,ICEBERG
    """)
    left = {
        path.split("/")[1] for path in reference.store.files() if path.startswith(play.fill("$ns/"))
    }
    assert left == {"t", "all_types"}
    assert reference.client.list_namespaces(play.fill("$ns")) == []


@pytest.mark.parametrize("play", [["--ambient-credentials"]], indirect=True)
def test_iceberg_logins(play, ice, reference, space):
    space.write("t", 7)
    authority = Authority(play.values["dir"], "ca")
    identity = authority.issue("door")
    client = pairs({f"oauth2_{key}": value for key, value in CLIENT.items()})
    play.let(ns=space.name, client=client, secret=pairs(CLIENT, " "))
    play.let(crl=authority.revocation_list(identity), ca=play.fill("ssl_ca_path = '$dir'"))
    with CatalogDoor(reference.url, identity) as door:
        play.let(door=door.url)
        play("""
        CREATE PERSISTENT SECRET {o|b} (TYPE ICEBERG_OAUTH2, PROVIDER CONFIG, {$secret,
          TOKEN_ENDPOINT '$door/tokens'|BEARER_TOKEN 't'})
        CREATE OR ALTER ICEBERG CATALOG c STORAGE s WITH (uri = '$door', {ssl_verify =
          'false'|$ca|ssl_ca_info = '$dir/ca.pem'|ssl_verify = true|$ca, ssl_crl_file = '$crl'});
          SELECT * FROM c=>$ns.t {==|==|==|!!|!!} {7|7|7|certificate|revoked}
        CREATE ICEBERG CATALOG x STORAGE s WITH (uri = '$door', auth_type =
          '{oauth2|basic|aws_sigv4|gcp|bearer}') !!
          {oauth2_client|username|aws_region|gcp_project_id|bearer_token}
        """)
        aws = "'aws_sigv4', aws_region = 'r', aws_access_key_id = 'k', aws_secret_access_key = 's'"
        own = "oauth2_token_endpoint_url = '$door/tokens', oauth2_token_refresh_margin_seconds = 0"
        create = "CREATE OR ALTER ICEBERG CATALOG c STORAGE s WITH (uri = '$door', $ca, auth_type ="
        for admits, options in [
            (door.has_token, "'oauth2', {$client|secret = 'o'|$client, oauth2_scope = ''}"),
            (door.has_token, f"'OAuth2', $client, oauth2_scope = 'x', {own}"),
            (bearer("t"), "'bearer', {bearer_token = 't'|secret = 'b'}"),
            (basic("u", "p"), "'basic', username = 'u', password = 'p'"),
            (sigv4("glue", "r", "k", "s"), aws),
            (sigv4("s3tables", "r", "k", "s"), f"{aws}, aws_service_name = 's3tables'"),
            (bearer(GOOGLE_INSTANCE_TOKEN), "'gcp', gcp_project_id = 'p'"),
        ]:
            door.admits = admits
            play(f"{create} {options}); SELECT * FROM c=>$ns.t == 7")
    scopes = [request.fields.get("scope") for request in door.token_requests()]
    assert scopes == ["PRINCIPAL_ROLE:ALL", "PRINCIPAL_ROLE:ALL", None, "x"]


def test_links_and_archives(play, bus, ice, topic, reference):
    topic.send(as_json({"n": 1}, {"n": 2}))
    play.let(topic=topic.name)
    play("""
    CREATE STORAGE disk TYPE = LOCAL WITH (url = '$dir')
    CREATE ICEBERG CATALOG near STORAGE disk WITH (uri = 'local:', writable = true)
    CREATE KAFKA CATALOG k USING CATALOG {lost|public.ice} WITH ($bus) {!! lost|== none}
    CREATE TABLE k=>t WITH (topic = '$topic', value_decode_mode = 'json'); ARCHIVE k=>t ## 2
    {ARCHIVE public.k=>t ## 0|SELECT sum(n), max((redpanda).offset) FROM ice=>redpanda.$topic ==
      3,1}
    DROP ICEBERG CATALOG ice !! FAILED_PRECONDITION
    """)
    topic.send(as_json({"n": 4}, {"n": 8}))
    topic.delete_records_before(3)
    play("""
    {SELECT * FROM k=>t|ARCHIVE k=>t} !! partition 0
    ARCHIVE k=>t SKIP MISSING ## 1
    ALTER {KAFKA|REDPANDA|KAFKA} CATALOG {|IF EXISTS |}k {USING CATALOG NULL|USING CATALOG near WITH
      ($bus)|WITH ($bus) USING CATALOG public.ice}; SELECT iceberg_catalog, (SELECT sum(n) FROM
      k=>t) FROM system.kafka_connections == {NULL,8|public.near,8|public.ice,11}
    SELECT * FROM k=>t WITH (struct_mapping_policy = 'JSON') !! COMPOUND
    CREATE NAMESPACE near=>a.b; CREATE TABLE near=>a.b.t AS SELECT 1; SELECT * FROM near."a.b".t ==
      1
    COPY k=>t TO '$dir/t.csv' ## 3
    """)
    with HttpProxy() as proxy:
        proxy.states[topic.name] = {
            "translation_status": ENABLED,
            "namespace_name": ["redpanda"],
            "table_name": topic.name,
            "last_committed_snapshot_id": reference.client.load_table(("redpanda", topic.name))
            .snapshots()[0]
            .snapshot_id,
            "partition_states": {0: {"last_catalog_committed_offset": 2}},
        }
        play.let(proxy=proxy.url)
        play("""
        ALTER KAFKA CATALOG k WITH (pandaproxy_url = '$proxy'); SELECT sum(n) FROM k=>t == 11
        ARCHIVE k=>t !! pandaproxy_url
        ALTER KAFKA CATALOG k WITH (pandaproxy_url = 'http://$dead'); SELECT * FROM k=>t !!
          UNAVAILABLE
        """)
    assert proxy.asked == [[topic.name]]


def test_delta_and_ducklake(play, postgres, delta):
    delta = type(delta)(play.values["dir"] / "d").append({"n": [1]}).append({"n": [2]})
    with DuckLake(play.values["dir"], postgres) as ducks:
        ducks.run("CREATE TABLE t AS SELECT 1 AS n", "INSERT INTO t VALUES (2)")
        play.session().run(postgres.secret_sql("pg", tls_mode="DISABLE"))
        play.let(db=ducks.database)
        play("""
        CREATE SCHEMA a
        CREATE STORAGE {a.s|other} TYPE = LOCAL WITH (url = '$dir')
        CREATE DELTA CATALOG {|IF NOT EXISTS }a.d STORAGE a.s; CREATE TABLE {|IF NOT EXISTS
          }d=>main.t WITH (location = '$dir/d')
        CREATE DUCKLAKE CATALOG {|IF NOT EXISTS }a.k STORAGE a.s WITH (metadata_secret = 'pg',
          default_database = '$db')
        SELECT sum(n) FROM {d|d|d|k|k|k|k}=>main.t {|AT (VERSION => 0)|AT (TIMESTAMP => now())||AT
          (SNAPSHOT => 1)|AT (VERSION => 1)|TIMESTAMP AS OF '2999-01-01'} == {3|1|3|3|1|1|3}
        ATTACH CATALOG {d|k} AS {x|y}; DESCRIBE {x|y}.main.t ~~ main.t,n,
        SELECT count(*) FROM x.main.t JOIN y.main.t u USING (n) == 2
        SHOW HISTORY {d|k}=>main.t ~~ : {1|2},
        {INSERT INTO d=>main.t VALUES (1)|DELETE FROM k=>main.t|DROP TABLE k=>main.t|CREATE
          NAMESPACE d=>n} !! INVALID_ARGUMENT
        SHOW {CATALOGS|ALL TABLES} ~~ {d,a,DELTA & k,a,DUCKLAKE|d,main,t & k,main,t}
        ALTER {DELTA|DUCKLAKE} CATALOG IF EXISTS a.{d|k} STORAGE other; DESCRIBE {DELTA|DUCKLAKE}
          CATALOG {d|k} ~~ other
        DROP TABLE d=>main.t; DROP STORAGE a.s; SELECT * FROM d=>main.t !! NOT_FOUND
        DROP {DELTA|DUCKLAKE} CATALOG {a.d|IF EXISTS k}; SHOW CATALOGS == {k,a,DUCKLAKE|none}
        CREATE EXTERNAL TABLE {d|e} STORED AS {DELTA|DELTATABLE} LOCATION '$dir/d'; SELECT sum(n)
          FROM staging.{d|e} == 3
        SELECT sum(n) FROM delta_scan('$dir/d', version => 0) == 1
        """)


@pytest.mark.parametrize("kind", ["POSTGRES", "MYSQL", "SQLITE"])
def test_databases(play, postgres, mariadb, kind):
    create, where = {
        "POSTGRES": (PostgresDatabase, postgres),
        "MYSQL": (MariaDatabase, mariadb),
        "SQLITE": (SqliteDatabase, play.values["dir"]),
    }[kind]
    with create(where) as remote:
        remote.create_table("n INTEGER, w TEXT", [(1, "a"), (2, "b")], "Birds")
        play.let(kind=kind, url=remote.url, ns=remote.namespace, t=remote.quote("Birds"))
        play("""
        CREATE EXTERNAL TABLE {t|public.t (n TEXT)} STORED AS TABLE OPTIONS ('name' '{$t|$ns.$t}')
          LOCATION '$url'; SELECT * FROM {staging|public}.t ORDER BY n == {1,a; 2,b|1; 2}
        SELECT table_catalog, table_type, data_type FROM information_schema.tables JOIN
          information_schema.columns USING (table_catalog, table_schema, table_name) WHERE
          table_schema = 'staging' == default,VIEW,Int64; default,VIEW,Utf8
        EXPLAIN SELECT w FROM staging.t WHERE n > 1 LIMIT 1 ~~ filters=[n > 1] & limit=1
        CREATE EXTERNAL TABLE x STORED AS TABLE {|OPTIONS ('name' '(SELECT 1) x') }LOCATION '$url'
          !! name
        CREATE $kind CATALOG {|IF NOT EXISTS }c WITH (url = '$url'); SELECT sum(n) FROM
          c{=>|.}$ns.birds == 3
        {INSERT INTO staging.t VALUES (3, 'c')|DELETE FROM c=>$ns.birds} !! INVALID_ARGUMENT
        ALTER $kind CATALOG c WITH (pool_size = 3); DESCRIBE $kind CATALOG c ~~ pool_size,3 & no
          testsecret
        {TEST CATALOG c|SHOW ALL TABLES|SHOW CREATE TABLE public.t} ~~ {list,True|c,$ns,Birds|no
          testsecret}
        DROP $kind CATALOG {|IF EXISTS }c; SHOW CATALOGS == none
        """)
        if kind != "SQLITE":
            play.session().run(remote.secret_sql("k", tls_mode="DISABLE"))
            play("CREATE $kind CATALOG c WITH (secret = 'k'); SELECT sum(n) FROM c=>$ns.birds == 3")
        play.stack.close()
        play.sessions.clear()
        play.skein.restart()
        play("SELECT count(*) FROM {public.t ==|staging.t !!} {2|NOT_FOUND}")


def test_users_and_grants(play):
    play("""
    CREATE {USER ann|ROLE bob WITH|USER root} PASSWORD 'pw' {|NOSUPERUSER|SUPERUSER}
    CREATE USER x{| PASSWORD ''} !! password
    root> CREATE SCHEMA a; CREATE TABLE a.t AS SELECT 1 AS n; CREATE VIEW v AS SELECT * FROM a.t
    GRANT SELECT, INSERT ON {TABLE |}a.t TO ann; GRANT SELECT ON v TO bob
    {ann|bob}> SELECT * FROM {a.t !! PERMISSION_DENIED|v == 1}
    GRANT USAGE, CREATE ON SCHEMA a TO ann
    ann> CREATE TABLE a.u AS SELECT * FROM a.t; INSERT INTO a.t SELECT * FROM a.u ## 1
    ann> {UPDATE a.t SET n = 2|DELETE FROM a.t|GRANT SELECT ON a.u TO bob|CREATE USER x PASSWORD
      'p'|DROP USER bob|ALTER USER ann SUPERUSER|CREATE STORAGE a.s TYPE = LOCAL WITH (url =
      '$dir')|DROP PERSISTENT SECRET k|COPY a.u TO '$dir/u'} !! PERMISSION_DENIED
    GRANT {ALL PRIVILEGES ON a.t|SOURCE_ADMIN|SECRET_ADMIN} TO ann
    ann> {UPDATE a.t SET n = 2|DELETE FROM a.t|COPY a.u TO '$dir/u'} ## {2|2|1}
    ann> CREATE PERSISTENT SECRET k (TYPE KAFKA, SASL_USER 'u', SASL_PASSWORD 'p'); SHOW SECRETS ~~
      k,KAFKA
    REVOKE {ALL ON TABLE a.t|SOURCE_ADMIN|CONNECT ON DATABASE default} FROM {ann|ann|bob}
    {ann|ann|bob}> {SELECT * FROM a.t|COPY a.u TO '$dir/u'|SELECT 1} !! PERMISSION_DENIED
    DROP USER {ann|bob|admin} !! {FAILED_PRECONDITION|FAILED_PRECONDITION|admin}
    root> {DROP USER root|ALTER USER admin NOSUPERUSER} !! {root|admin}
    GRANT CONNECT ON DATABASE "default" TO bob; ALTER ROLE bob WITH PASSWORD 'p0' SUPERUSER
    bob/p{0|1}> ALTER {USER CURRENT_USER|ROLE CURRENT_ROLE} PASSWORD 'p{1|2}'; SELECT count(*) FROM
      a.t == 0
    ALTER USER bob NOSUPERUSER; REVOKE {SELECT ON v|ALL ON DATABASE default} FROM bob
    DROP {ROLE|USER IF EXISTS} bob; SHOW USERS ~~ ann & no bob
    CREATE STORAGE s TYPE = LOCAL WITH (url = '$dir'); CREATE ICEBERG CATALOG a.c STORAGE s WITH
      (uri = 'local:', writable = true); CREATE NAMESPACE c=>n; CREATE TABLE c=>n.t AS SELECT 1;
      CREATE TABLE c=>n.u AS SELECT 2
    CREATE ROLE r; GRANT r TO ann; GRANT SELECT ON EXTERNAL SOURCE a.c => 'n.t*' TO r
    ann> SELECT * FROM c=>n.{t == 1|u !! PERMISSION_DENIED}
    SELECT * FROM information_schema.role_external_relation_grants ~~
      grantor,grantee,database_name,schema_name, &
      source_name,relation_pattern,privilege_type,is_grantable: admin,r,default,a,c,n.t*,SELECT,
    {REVOKE|GRANT|GRANT} {SELECT|SELECT|USAGE} ON EXTERNAL SOURCE c {=> 'n.t' FROM|=> '*.t'
      TO|EXTERNAL_ACCESS 'x' TO} r !! {n.t|*|EXTERNAL_ACCESS}
    REVOKE r FROM ann; GRANT USAGE ON CATALOG c TO ann; GRANT SELECT ON c.n.u TO ann
    ann> SELECT * FROM c=>n.{t|u} !! PERMISSION_DENIED
    GRANT USAGE ON SCHEMA c.n TO ann; GRANT {INSERT ON EXTERNAL SOURCE c|SELECT ON EXTERNAL SOURCE
      s} TO ann
    ann> {INSERT INTO c=>n.u VALUES (3)|SELECT count(*) FROM c.n.u|SELECT count(*) FROM '$dir/u'}
      {## 1|== 2|== 1}
    ann> {DROP TABLE c=>n.u|REFRESH c=>n.u|CREATE NAMESPACE c=>m|COPY a.u TO '$dir/u'} !!
      PERMISSION_DENIED
    SELECT * FROM information_schema.role_table_grants ~~ ann & ,c,INSERT
    GRANT SELECT ON EXTERNAL SOURCE c.t TO r; REVOKE SELECT ON EXTERNAL SOURCE c => '{n.t*|t}' FROM
      r; SELECT relation_pattern FROM information_schema.role_external_relation_grants WHERE grantee
      = 'r' == {t|none}
    REVOKE ALL ON EXTERNAL SOURCE c FROM {ann|r}
    ann> {ATTACH CATALOG c AS x !! PERMISSION_DENIED|SHOW DATABASES == default}
    """)
    for clause in ("", "VALID UNTIL '2999-01-01'"):
        token = play.session().rows(f"CREATE TOKEN k FOR ann {clause}")[0][-1]
        with Client(
            play.skein.url, {"adbc.flight.sql.authorization_header": f"Bearer {token}"}
        ) as db:
            assert db.value("SELECT current_user") == "ann"
        play(f"ann/{token}> SELECT current_user == ann")
        play(f"DROP TOKEN k\nann/{token}> SELECT 1 !! UNAUTHENTICATED")


def test_configuration_as_sql(tmp_path, kafka, topic):
    topic.send([b"7"])
    (tmp_path / "brokers").write_text(kafka.brokers)
    (init := tmp_path / "init.sql").write_text(f"""
        CREATE OR ALTER USER ann PASSWORD env('ANN');
        CREATE OR ALTER STORAGE s TYPE = LOCAL WITH (url = '{tmp_path}/files');
        CREATE OR ALTER KAFKA CATALOG k WITH (initial_brokers = file('{tmp_path}/brokers'));
        CREATE OR ALTER TABLE k=>t WITH (topic = '{topic.name}', value_decode_mode = 'string');""")
    flags = ["--init", init, "--anonymous-user", "ann", "--allow-path", tmp_path]
    with Skein(tmp_path, flags, variables={"ANN": "pw"}) as skein:
        with skein.connect() as db:
            db.run("GRANT SELECT ON EXTERNAL SOURCE k => 't' TO ann")
            assert not db.failure("CREATE USER x PASSWORD env('ANN')").lacks("env", "init")
        skein.restart()
        with skein.connect("pw", user="ann") as ann, Client(skein.url, {}) as nobody:
            assert ann.value("SELECT * FROM k=>t") == nobody.value("SELECT * FROM k=>t") == "7"
