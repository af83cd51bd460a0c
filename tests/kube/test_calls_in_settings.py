"""The calls that are found in arguments, environment and ConfigMaps, and the look-alikes that are none."""

import time

import pytest

from netprobe.model.index import Index
from netprobe.model.inventory import DnsConfig
from tests.kube.cluster import NOW, Cluster, env

DB, API, REDIS = "service/shop/db", "service/data/api", "service/shop/redis"


@pytest.fixture
def cluster():
    cluster = Cluster()
    cluster.service("db", 5432)
    cluster.service("api", 80, "data")
    cluster.service("web", 80)
    cluster.service("redis", 6379, members=["redis-0"], clusterIPs=["None"])
    return cluster


async def calls(cluster, *namespaces):
    inventory = await cluster.reader(*namespaces).read()
    assert "hunter2" not in repr(inventory)
    return inventory.dependencies


async def dialled(cluster, *namespaces):
    return {(call.server, call.host, call.port) for call in await calls(cluster, *namespaces)}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"DB_HOST": "db"}, [(DB, "db", 0)]),
        ({"DSN": "postgres://me:hunter2@s:1/x@db/x?ssl=1"}, [(DB, "db", 5432)]),
        ({"DB_URL": "postgres://DB/x"}, [(DB, "db", 5432)]),
        ({"CART_URL": "http://cartService/"}, [("", "cartservice", 80)]),
        ({"DSN": "me:hunter2@tcp(db:5432)/x"}, [(DB, "db", 5432)]),
        ({"TARGET": "dns:///api.data:80"}, [(API, "api.data", 80)]),
        ({"X": "api.data.svc.cluster.local"}, [(API, "api.data.svc.cluster.local", 0)]),
        ({"X": "10.96.0.2:80"}, [(API, "10.96.0.2", 80)]),
        ({"X": "https://pay.example.com/v1?key=hunter2"}, [("url/pay.example.com:443", "pay.example.com", 443)]),
        ({"SMTP_ADDR": "mail.example.com:25"}, [("url/mail.example.com:25", "mail.example.com", 25)]),
        ({"API_URL": "https://api.example.dev"}, [("url/api.example.dev:443", "api.example.dev", 443)]),
        ({"PGHOST": "db", "PGPORT": "5433"}, [(DB, "db", 5433)]),
        ({"API_HOST": "api.data", "API_GRPC_PORT": "80", "PORT": "8080"}, [(API, "api.data", 80)]),
        ({"DB_HOST": "db", "DB_EXPORTER_PORT": "9187"}, [(DB, "db", 0)]),
        ({"NS": "data", "API_URL": "http://api.$(NS)/"}, [(API, "api.data", 80)]),
        ({"DB_URL": "postgres://db:$(UNSET)/x"}, [(DB, "db", 0)]),
        ({"BROKERS": "db:5432, kafka:9092"}, [(DB, "db", 5432), ("", "kafka", 9092)]),
        ({"X": "mongodb://me:hunter2@db:5432,other:1/x"}, [(DB, "db", 5432), ("", "other", 1)]),
        ({"JAVA_OPTS": "-Xmx1g -Ddb.host=db -Ddb.port=5432"}, [(DB, "db", 5432)]),
        ({"ORDERS": "Host=db;Port=5432;Password=hunter2"}, [(DB, "db", 5432)]),
        ({"DB_URL": "http://db:8080/"}, [(DB, "db", 8080)]),
        ({"DB_ADDR": "db:5433"}, [(DB, "db", 5433)]),
        ({"CACHE_HOST": "cache"}, [("", "cache", 0)]),
        ({"X": "http://api/"}, [("", "api", 80)]),
        ({"X": "http://my_api:81/"}, [("", "my_api", 81)]),
        ({"DB_ADDR": "db.data:5432"}, [("", "db.data", 5432)]),
        ({"X": "db.typo.svc:5432"}, [("", "db.typo.svc", 5432)]),
        ({"X": "http://db.svc.cluster.local"}, [("", "db.svc.cluster.local", 80)]),
        ({"DB_ADDR": "localhost:5432"}, [("", "localhost", 5432)]),
        ({"DB_HOST": "127.0.0.1", "DB_PORT": "5432"}, [("", "127.0.0.1", 5432)]),
        ({"DB_HOST": "localhost"}, [("", "localhost", 0)]),
        ({"DB_HOST": "db", "DB_PORT_TLS": "5433"}, [(DB, "db", 5433)]),
        ({"DB_HOST": "db", "DB_WRITER_PORT": "5432"}, [(DB, "db", 5432)]),
        ({"IMAGE_PROVIDER_HOST": "db", "SCHEMA_REGISTRY_URL": "http://r:81"}, [(DB, "db", 0), ("", "r", 81)]),
        ({"KAFKA_BINDER_BROKERS": "kafka:9092"}, [("", "kafka", 9092)]),
        ({"ConnectionStrings__Cache": "cache:6379"}, [("", "cache", 6379)]),
        ({"DB_ADDR": "$(DB_SERVICE_HOST):$(DB_SERVICE_PORT)"}, [(DB, "10.96.0.1", 5432)]),
        ({"X": "http://api.data:80/users/me@hunter2.com"}, [(API, "api.data", 80)]),
        ({"X": "redis://db:5432,redis://:hunter2@other:1"}, [(DB, "db", 5432), ("", "other", 1)]),
    ],
)
async def test_variables(cluster, variables, expected):
    cluster.pod("web", {"env": env(**variables)})
    assert await dialled(cluster) == set(expected)


@pytest.mark.parametrize(
    "variables",
    [
        {"APP_NAME": "db"},
        {"IMAGE": "db:16"},
        {"CACHE": "redis:7"},
        {"SERVER": "gunicorn"},
        {"DB_HOST": "none"},
        {"RABBITMQ_VHOST": "prod"},
        {"DB_PASSWORD": "hunter2:1234"},
        {"REDIS_URL": "redis://hunter2Xy7Kq"},
        {"REDIS_URL": "redis://Hunter2"},
        {"SLACK_WEBHOOK": "https://hunter2.example.com"},
        {"SELF_URL": "http://web/"},
        {"NO_PROXY": "api.data.svc,db:5432"},
        {"ALLOWED_HOSTS": "shop,db"},
        {"X": "http://169.254.169.254/"},
        {"HOST": "localhost", "PORT": "3000"},
        {"HOST": "shop.example.com", "PORT": "3000"},
        {"LISTEN_ADDR": "127.0.0.1:81", "UPSTREAM_URL": "http://127.0.0.1:81"},
        {"METRICS_ADDR": "127.0.0.1:9090"},
        {"SIDECAR_URL": "http://localhost:8080"},
        {"BACKUP_URL": "s3://db/dumps"},
        {"API_URL": "http://$(UNSET).data:80", "B_URL": "http://api.$(UNSET):80", "C_ADDR": "$(UNSET)db:5432"},
        {"START_AT": "12:30"},
        {"CONNECTION_PASSWORD": "hunter2:1234"},
        {"RUNBOOK_URL": "http://wiki/"},
        {"TELEMETRY_HOST": "127.0.0.1", "TELEMETRY_PORT": "82", "UPSTREAM_URL": "http://127.0.0.1:82"},
        {"X": f"{'a ' * 2039}ftp://hunter2:1234{'5' * 300}@db"},
    ],
)
async def test_variables_that_name_no_call(cluster, variables):
    cluster.pod("web", {"env": env(**variables), "ports": [{"containerPort": 8080}]})
    assert await dialled(cluster) == set()


async def test_loopback_with_no_port_may_be_a_sidecar(cluster):
    cluster.pod(containers=[{"name": "app", "env": env(DB_HOST="localhost")}, {"name": "sql-proxy"}])
    assert await dialled(cluster) == set()


@pytest.mark.parametrize("password", ["1234;a=b", "1234'", "1234<", "1234/x", "1234,hunter2.x", "$'", "1234@x:1#"])
@pytest.mark.parametrize("form", ["postgres://hunter2:{}@db:5432/x", "hunter2:{}@tcp(db:5432)/x"])
async def test_no_part_of_a_password_passes_for_an_address(cluster, form, password):
    value = form.format(password)
    cluster.add("configmaps", "conf", data={"a.yaml": f"a: 1\nurl: {value}\n"})
    container = {"env": env(DB_URL=value), "args": [f"--db-url={value}"]}
    cluster.pod("web", container, volumes=[{"configMap": {"name": "conf"}}])
    assert [(call.server, call.port) for call in await calls(cluster)] == [(DB, 5432)] * 3


@pytest.mark.parametrize("word", ["echo ", 'echo "a" ', "a=b,", "@tcp(", "http://", "${"])
async def test_a_long_setting_is_read_in_time(cluster, word):
    text = word * (60_000 // len(word)) + ">"
    cluster.pod("web", {"args": [text], "env": env(A_URL=text)})
    began = time.process_time()
    await calls(cluster)
    assert time.process_time() - began < 3


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("app -server=db:5432", [(DB, "db", 5432)]),
        ("app --host db --port 5432", [(DB, "db", 5432)]),
        ("until nslookup mydb; do echo waiting for http://docs; sleep 2; done", [("", "mydb", 0)]),
        (
            "until nslookup db.$(cat /var/run/secrets/kubernetes.io/serviceaccount/namespace).svc; do :; done",
            [(DB, "db.shop.svc", 0)],
        ),
        ("while ! nc -z -w 2 $TO 5432; do sleep 1; done", [(DB, "db", 5432)]),
        ('pg_isready -h "${TO}" -p 5433 -U me', [(DB, "db", 5433)]),
        ("mysqladmin ping -h mysql -phunter2 -P 3306", [("", "mysql", 3306)]),
        ("./wait-for-it.sh cache:11211 -t 30 -- app", [("", "cache", 11211)]),
        ("curl -sf -u hunter2:1234 api.data/ready", [(API, "api.data", 80)]),
        ("echo > /dev/tcp/db/5432", [(DB, "db", 5432)]),
        ("nc -lk -p 8080", []),
        ("apk add curl jq nc bind", []),
        ("app --address=127.0.0.1 --port 81 --metrics-addr=:9090", []),
        ("python3 -c 'host = args; port = 1'", []),
    ],
)
async def test_an_init_containers_command(cluster, script, expected):
    cluster.pod(initContainers=[{"name": "wait", "command": ["sh", "-c", script], "env": env(TO="db")}])
    assert await dialled(cluster) == set(expected)
    assert all(call.container == "wait" for call in await calls(cluster))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.yaml", "db:\n  host: db\n  port: 5433\nserver:\n  host: localhost\n  port: 80\n", [(DB, "db", 5433)]),
        ("a.yaml", "to:\n- host: db\n  port: 1\n- port: 2\n  host: gone\n", [(DB, "db", 1), ("", "gone", 2)]),
        ("a.yaml", "brokers:\n  - kafka:9092\n# url: http://old\n", [("", "kafka", 9092)]),
        ("a.yaml", "db:\n  url: postgres://${DB:db}/x\n", [(DB, "db", 5432)]),
        ("a.json", '{"db": {"host": "db", "port": 5432}, "port": 80}', [(DB, "db", 5432)]),
        ("a.ini", "[database]\nhost = db\nport = 5432\n[http]\nport = 80\n", [(DB, "db", 5432)]),
        ("a.properties", "spring.redis.host=redis\nspring.redis.port=6379\n", [(REDIS, "redis", 6379)]),
        ("a.conf", "[OUTPUT]\n    Host  es\n    Port  9200\n", [("", "es", 9200)]),
        (
            "nginx.conf",
            "upstream pool {\n  server api.data:80 weight=2;\n}\nlocation / {\n  proxy_pass http://pool;\n}\n",
            [(API, "api.data", 80)],
        ),
        ("a.yaml", "help: see https://example.com/manual\nurl: https://example.com/\n", []),
        ("app.py", "host = args.host\nURL = 'http://db:5432'\n", []),
        ("run", "import os\nhost = config\n", []),
    ],
)
async def test_files(cluster, name, text, expected):
    cluster.add("configmaps", "conf", data={name: text})
    cluster.pod(volumes=[{"configMap": {"name": "conf"}}])
    assert await dialled(cluster) == set(expected)
    assert all((call.setting, call.seen_in.name) == (name, "conf") for call in await calls(cluster))


@pytest.mark.parametrize(
    ("host", "server", "member"),
    [
        ("redis-0.redis", REDIS, "redis-0"),
        ("redis-7.redis.shop", REDIS, "redis-7"),
        ("redis-0.redis.shop.svc.cluster.local", REDIS, "redis-0"),
        ("redis-0", "", ""),
        ("redis-0.redis.data", "", ""),
    ],
)
async def test_headless_members(cluster, host, server, member):
    cluster.pod("web", {"env": env(REDIS_ADDR=f"{host}:6379")})
    assert [(call.server, call.member, call.setting) for call in await calls(cluster)] == [
        (server, member, "REDIS_ADDR")
    ]


@pytest.mark.parametrize(("replicas", "members"), [(1, []), (2, ["redis-0"])])
async def test_a_stateful_set_calls_its_own_members(cluster, replicas, members):
    container = {"env": env(SEEDS="redis-0.redis:6379", SELF_ADDR="redis:6379")}
    for ordinal in range(replicas):
        cluster.pod(f"redis-{ordinal}", container, owner=("StatefulSet", "redis"), labels={"app": "redis"})
    assert [call.member for call in await calls(cluster)] == members


async def test_the_search_path_decides_between_a_member_and_a_namespace(cluster):
    cluster.service("data", 80, members=["api"], clusterIPs=["None"])
    cluster.service("other", 80, "data")
    index = Index(await cluster.reader().read())
    hosts = ("api.data", "other.data", "gone.data", "example.db", "db.")
    found = [index.service_named(host, "shop") for host in hosts]
    assert [service and service.ref for service in found] == ["service/shop/data", "service/data/other", *[None] * 3]
    assert (index.member_named("api.data", "shop"), index.member_named("api.data", "dev")) == ("api", "")


async def test_only_a_variables_last_value_is_called(cluster):
    cluster.add("configmaps", "conf", data={"A_URL": "http://api.data", "B_URL": "http://api.data"})
    variables = [*env(A_URL="http://old:81", C_ADDR="db:5432"), *env(C_ADDR="redis:6379")]
    variables.append({"name": "B_URL", "valueFrom": {"secretKeyRef": {"name": "s"}}})
    cluster.pod("web", {"envFrom": [{"configMapRef": {"name": "conf"}}], "env": variables})
    assert {(call.host, call.overrides) for call in await calls(cluster)} == {
        ("old", "api.data:80"),
        ("redis", "db:5432"),
    }


async def test_a_scheme_gives_the_protocol(cluster):
    cluster.pod("web", {"env": env(A="udp://db:5432", B="http://api.data", C_ADDR="redis:6379")})
    assert {call.host: call.protocol for call in await calls(cluster)} == {"db": "UDP", "api.data": "TCP", "redis": ""}


@pytest.mark.parametrize(
    ("host", "address", "server"),
    [
        ("db", "10.96.0.1", DB),
        ("db", "10.96.0.77", ""),
        ("legacy", "10.96.0.1", DB),
        ("legacy", "127.0.0.1", ""),
        ("legacy", "192.0.2.9", "url/192.0.2.9:5432"),
    ],
)
async def test_host_aliases(cluster, host, address, server):
    cluster.pod("web", {"env": env(DB_ADDR=f"{host}:5432")}, hostAliases=[{"ip": address, "hostnames": [host]}])
    assert [(call.server, call.alias_of, call.by_name) for call in await calls(cluster)] == [(server, address, False)]


@pytest.mark.parametrize(
    ("search", "server"),
    [("data.svc.cluster.local", API), ("dev.svc.cluster.local", ""), ("corp.example", "url/api:80")],
)
async def test_a_pods_own_search_domains(cluster, search, server):
    cluster.pod("web", {"env": env(A_URL="http://api")}, dnsConfig={"searches": [search]})
    inventory = await cluster.reader().read()
    assert [call.server for call in inventory.dependencies] == [server]
    assert inventory.pods[0].dns_config == DnsConfig(searches=(search,))


@pytest.mark.parametrize(
    ("target", "server", "is_alias"),
    [
        ("api.data.svc.cluster.local", API, True),
        ("gone.data.svc.cluster.local", "", True),
        ("api.data", "", True),
        ("api.example.com", "service/shop/alias", False),
    ],
)
async def test_external_names(cluster, target, server, is_alias):
    cluster.add("services", "alias", spec={"type": "ExternalName", "externalName": target})
    cluster.pod("web", {"env": env(A_ADDR="alias:80")})
    assert [(call.server, call.alias_of) for call in await calls(cluster)] == [(server, target * is_alias)]


async def test_a_name_leads_nowhere_only_where_services_were_listed(cluster):
    cluster.add("services", "probe", "dev", {"labels": {"app.kubernetes.io/name": "netprobe"}})
    cluster.pod("web", {"env": env(A_ADDR="gone:1", B_ADDR="gone.data.svc:1", C_ADDR="probe.dev:1")})

    async def nowhere(*namespaces):
        found = await dialled(cluster, *namespaces)
        assert len(found) == 3
        return {host for server, host, _ in found if not server}

    assert await nowhere() == {"gone", "gone.data.svc"}
    assert await nowhere("shop") == {"gone"}
    cluster.refused.add("services")
    assert await nowhere() == set()


async def test_jobs_call_while_they_run_and_for_an_hour_after_they_fail(cluster):
    container = {"env": env(DB_HOST="db")}
    cluster.job_pod("failed", container, ended_ago=60)
    cluster.job_pod("old", container, ended_ago=4000)
    cluster.job_pod("done", container, ended_ago=60, exit_code=0)
    cluster.pod("running-x", container, owner=("Job", "running"), restartPolicy="Never")
    inventory = await cluster.reader().read()
    assert {call.client for call in inventory.dependencies} == {"workload/shop/failed", "workload/shop/running"}
    assert [pod.failed_at for pod in inventory.pods] == [NOW - 60, NOW - 4000, 0, 0]


async def test_a_cron_job_calls_between_its_runs_and_owns_those_started_by_hand(cluster):
    container = {"image": "report:1", "env": env(DB_HOST="db")}
    cluster.cron_job("report", container)
    cluster.cron_job("paused", {"env": env(DB_HOST="db")}, suspend=True)
    cluster.job_pod("by-hand", container, ended_ago=60, exit_code=0, labels={"app": "report"})
    cluster.job_pod("unrelated", {"image": "report:1"}, ended_ago=60, exit_code=0, labels={"app": "report"})
    inventory = await cluster.reader().read()
    assert [call.client for call in inventory.dependencies] == ["workload/shop/report"]
    assert [pod.workload for pod in inventory.pods] == ["workload/shop/report", "workload/shop/unrelated"]
    [template] = Index(inventory).client_pods("workload/shop/report")
    assert (template.labels, template.node, template.trouble) == ({"app": "report"}, "", None)


async def test_webhooks_and_api_services(cluster):
    def hook(name, service, **more):
        return {"name": name, "clientConfig": {"service": {"namespace": "data", "name": service}}, **more}

    hooks = [hook("a", "api", rules=[{}]), hook("b", "gone", rules=[{}], failurePolicy="Ignore"), hook("c", "gone")]
    cluster.add("validatingwebhookconfigurations", "guard", "", webhooks=hooks)
    cluster.add("apiservices", "v1.x", "", spec={"service": {"namespace": "data", "name": "gone"}})
    cluster.add("apiservices", "v1.local", "", spec={"service": None})
    found = {
        call.seen_in.name: (call.server, call.host, call.declared_by, call.is_required) for call in await calls(cluster)
    }
    assert found == {
        "a": (API, "", "validatingwebhookconfiguration/guard", True),
        "b": ("", "gone.data.svc", "validatingwebhookconfiguration/guard", False),
        "c": ("", "gone.data.svc", "validatingwebhookconfiguration/guard", False),
        "v1.x": ("", "gone.data.svc", "apiservice/v1.x", True),
    }
    assert await calls(cluster, "shop") == ()


@pytest.mark.parametrize(
    ("name", "container", "labels", "is_stranger"),
    [
        ("mailer", {"name": "mailer", "image": "r:5000/mailer:1"}, {}, True),
        ("worker", {"name": "worker", "image": "r:5000/web:1"}, {"component": "worker"}, True),
        ("web-jobs", {"name": "web", "image": "r:5000/web:1", "args": ["work"]}, {}, True),
        ("admin", {"name": "admin", "image": "r:5000/web:1"}, {}, True),
        ("trial", {"name": "web", "image": "mirror/web:2", "args": ["--fast", "yes"]}, {}, False),
        ("web-next", {"name": "next", "image": "r:5000/web:2"}, {}, False),
        ("web-canary", {"name": "web", "image": "r:5000/rewrite:1"}, {}, False),
        ("web-green", {"name": "web-green", "image": "r:5000/web:2"}, {"component": "web-green"}, False),
    ],
)
async def test_the_strangers_that_a_service_selects(cluster, name, container, labels, is_stranger):
    cluster.pod("web", {"name": "web", "image": "r:5000/web:1"}, labels={"app": "web", "component": "web"})
    cluster.pod(name, container, labels={"app": "web", **labels})
    index = Index(await cluster.reader().read())
    assert index.services["service/shop/web"].strangers == (f"workload/shop/{name}",) * is_stranger


@pytest.mark.parametrize(("image", "strangers"), [("mailer:1", ("workload/shop/other",)), ("web:2", ())])
async def test_containers_that_are_all_named_server_are_told_apart_by_their_images(cluster, image, strangers):
    cluster.pod("web", {"name": "server", "image": "web:1"})
    cluster.pod("other", {"name": "server", "image": image}, labels={"app": "web"})
    assert Index(await cluster.reader().read()).services["service/shop/web"].strangers == strangers
