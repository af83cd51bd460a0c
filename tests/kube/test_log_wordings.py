"""What is read from the lines in which the usual languages and clients tell of a failed call."""

import pytest

from netprobe.kube.inventory import log_parser

# Each row is the symptom, the host and port, and the line.
WORDINGS = r"""
lookup-failed cart:7070 Get "http://cart:7070/": dial tcp: lookup cart on 10.96.0.10:53: no such host
lookup-failed db:0 dial tcp: lookup db on 10.96.0.10:53: read udp 10.1.0.5:4000->10.96.0.10:53: i/o timeout
connect-timeout cart:7070 {"msg":"Get \"http://cart:7070/\": dial tcp 10.96.0.5:7070: i/o timeout"}
refused 10.96.0.5:6379 E0101 12:30:45.1 main.go:42] dial tcp 10.96.0.5:6379: connect: connection refused
refused ::1:6379 dial tcp [::1]:6379: connect: cannot assign requested address
no-free-port 10.96.0.5:80 dial tcp 10.96.0.5:80: connect: cannot assign requested address
no-route 10.96.0.5:80 dial tcp 10.96.0.5:80: connect: no route to host
other 192.0.2.7:443 read tcp 10.1.0.5:43210->192.0.2.7:443: read: connection timed out
other :0 read tcp 10.1.0.5:8080->10.1.0.9:43210: read: connection reset by peer
other cart:80 Get "http://cart/": context deadline exceeded (Client.Timeout exceeded while awaiting headers)
other cart:443 Get "https://cart/": proxyconnect tcp: dial tcp 192.0.2.1:3128: connect: connection refused
connect-timeout cart:7070 ERROR call to http://cart:7070/ failed: <urlopen error timed out>
lookup-failed cart:7070 ERROR call to http://cart:7070/ failed: <urlopen error [Errno -2] Name or service not known>
refused cart:7070 ['call to http://cart:7070/ failed: <urlopen error [Errno 111] Connection refused>']
other cart:7070 ERROR call to http://cart:7070/ failed: timed out
other cart:7070 ERROR call to http://cart:7070/ failed: HTTP Error 500: Internal Server Error
other redis-0.redis:6379 ERROR call to redis-0.redis:6379 failed: timed out
lookup-failed store-0:7000 ERROR call to store-0:7000 failed: [Errno -3] Temporary failure in name resolution
refused db:5432 call to postgres://me:hunter2@db:5432/x failed: [Errno 111] Connection refused
refused db:5432 call to postgres://hunter2:1234<'@db:5432/x failed: Connection refused
refused cart:80 {"url":"http://cart:80","user":"me@example.com","error":"connection refused"}
connect-timeout cart:80 HTTPConnectionPool(host='cart', port=80): Max retries exceeded (Caused by ConnectTimeoutError(
other cart:80 HTTPConnectionPool(host='cart', port=80): Read timed out. (read timeout=3)
lookup-failed :0 socket.gaierror: [Errno -2] Name or service not known
lookup-failed redis:6379 redis.exceptions.ConnectionError: Error -2 connecting to redis:6379. Name or service not known.
refused redis:6379 Could not connect to Redis at redis:6379: Connection refused
lookup-failed db:0 Error: getaddrinfo ENOTFOUND db
refused ::1:6379 Error: connect ECONNREFUSED ::1:6379
connect-timeout 10.96.0.5:80 Error: connect ETIMEDOUT 10.96.0.5:80
lookup-failed db:0 Caused by: java.net.UnknownHostException: db: Name or service not known
refused db:5432 PSQLException: Connection to db:5432 refused. Check that the hostname and port are correct
refused db:5432 AnnotatedConnectException: finishConnect(..) failed: Connection refused: db/10.96.0.5:5432
connect-timeout cart:80 ConnectTimeoutException: Connect to cart:80 [cart/10.96.0.5] failed: Connect timed out
other :0 java.net.SocketTimeoutException: Read timed out
lookup-failed cart:7070 Failed to open TCP connection to cart:7070 (getaddrinfo: Name or service not known)
refused cart:7070 Errno::ECONNREFUSED: Connection refused - connect(2) for "cart" port 7070
refused cart:7070 System.Net.Http.HttpRequestException: Connection refused (cart:7070)
lookup-failed cart:7070 error sending request for url (http://cart:7070/): error trying to connect: dns error: failed
lookup-failed db:0 SQLSTATE[HY000] [2002] php_network_getaddresses: getaddrinfo for db failed: Name does not resolve
lookup-failed cart:80 cURL error 6: Could not resolve host: cart (see https://curl.haxx.se/errors.html) for http://cart/
refused 10.96.0.5:80 connect() failed (111: Connection refused) while connecting to upstream, client: 10.1.0.9, upstream: "http://10.96.0.5:80/", referrer: "https://a.example/"
other 10.96.0.5:80 upstream timed out (110: Connection timed out) while reading response header from upstream, upstream: "http://10.96.0.5:80/"
lookup-failed cart:7070 nginx: [emerg] host not found in upstream "cart:7070" in /etc/nginx/nginx.conf:12
connect-timeout cart:80 curl: (28) Failed to connect to cart port 80 after 3001 ms: Timeout was reached
other :0 curl: (28) Operation timed out after 3001 milliseconds with 0 bytes received
lookup-failed db:0 nc: bad address 'db'
refused 10.96.0.5:0 wget: can't connect to remote host (10.96.0.5): Connection refused
lookup-failed db:0 psql: error: could not translate host name "db" to address: Name or service not known
connect-timeout db:5432 connection to server at "db" (10.96.0.5), port 5432 failed: timeout expired
other db:5432 db:5432 - no response
lookup-failed cart:7070 StatusCode.UNAVAILABLE details = "DNS resolution failed for cart:7070: C-ares status is not"
refused 10.96.0.5:7070 last error: UNKNOWN: ipv4:10.96.0.5:7070: Failed to connect to remote host: Connection refused
connect-timeout 10.96.0.5:7070 code = Unavailable desc = "transport: Error while dialing: dial tcp 10.96.0.5:7070: i/o timeout"
lookup-failed db:0 api key lookup hunter2: dial tcp: lookup db: i/o timeout
lookup-failed db:0 error: lookup db on [fd00::a]:53: server misbehaving
lookup-failed db:0 nslookup: can't resolve 'db'
lookup-failed db:0 java.net.UnknownHostException: Failed to resolve 'db' after 2 queries
lookup-failed db:0 ERROR 2005 (HY000): Unknown MySQL server host 'db' (-2)
lookup-failed db:0 [error] 7#7: *1 db could not be resolved (3: Host not found), request: "GET / HTTP/1.1"
refused 10.96.0.5:80 user lookup alice: dial tcp 10.96.0.5:80: connect: connection refused
refused db:5432 {"path":"/a","user_agent":"no such host","status":500,"error":"dial tcp db:5432: connection refused"}
lookup-failed db:5432 ERROR could not reach db:5432: [Errno -2] Name or service not known
lookup-failed db:5432 ERROR could not reach db:5432: [Errno -3] Temporary failure in name resolution
lookup-failed db:5432 ERROR could not reach db:5432: [Errno -5] No address associated with hostname
refused db:5432 ERROR could not reach db:5432: [Errno 111] Connection refused
no-route db:5432 ERROR could not reach db:5432: [Errno 101] Network is unreachable
no-free-port db:5432 ERROR could not reach db:5432: [Errno 99] Cannot assign requested address
other db:5432 ERROR could not reach db:5432: timed out
"""  # noqa: E501


def read(text):
    failures = log_parser.parse(text, 0).failures
    return [f"{failure.symptom} {failure.mention.host}:{failure.mention.port}" for failure in failures]


@pytest.mark.parametrize("row", WORDINGS.strip().splitlines())
def test_wordings(row):
    symptom, address, line = row.split(" ", 2)
    assert read(line) == [f"{symptom} {address}"]


@pytest.mark.parametrize(
    "line",
    [
        "connected to db:5432",
        "INFO cache lookup products: hit",
        "cache lookup products on 10.96.0.5:6379: miss",
        "api key lookup sk_live_hunter2: not found",
        "Module not found: Can't resolve 'lodash'",
        "failed to resolve 'hunter2' in vault",
        "could not resolve address '12 Main Street'",
        "INFO slow DNS: name resolution took 20ms",
        "dns errors: 0",
        "FileNotFoundError: [Errno 2] No such file or directory",
        "ModuleNotFoundError: No module named 'redis'",
        'status=404 error="unknown host: foo"',
        "virtual host not found",
        '10.1.0.9 - - "GET /x HTTP/1.1" 200 "-" "lookup evil: no such host"',
        r'{"status":200,"user_agent":"a\" dial tcp db:1: connection refused"}',
        "GET /search?q=ECONNREFUSED 200 3ms",
        "connecting to db:5432 with timeout=30s",
        "listen tcp 10.0.0.1:80: bind: cannot assign requested address",
        "dial unix /run/app.sock: connect: connection refused",
        '10.1.0.9 - - "GET /a HTTP/1.1" 500 12 "http://shop.example/"',
        "REDIS_PORT=tcp://10.96.0.5:6379",
    ],
)
def test_lines_that_tell_of_no_failed_call(line):
    assert read(line) == []


def test_older_libpq_names_its_server_in_the_next_lines():
    log = """could not connect to server: Connection refused
    Is the server running on host "db" (10.96.0.5) and accepting
    TCP/IP connections on port 5432?"""
    assert read(log) == ["refused db:5432"]


def test_nslookup_tries_each_search_domain():
    misses = "** server can't find db.cluster.local: NXDOMAIN\n** server can't find db.svc.cluster.local: NXDOMAIN\n"
    assert read(misses) == ["lookup-failed db:0"]
    assert read(f"{misses}Name:\tdb.shop.svc.cluster.local\n") == []


@pytest.mark.parametrize(
    ("error", "line"),
    [
        ("tls-to-plain-text", 'Get "https://cart:80/": http: server gave HTTP response to HTTPS client'),
        ("tls-to-plain-text", "GET https://cart:80/ failed: <urlopen error [SSL: WRONG_VERSION_NUMBER] (_ssl.c:1000)>"),
        ("plain-text-to-tls", "http://cart:80/ gave 400: Client sent an HTTP request to an HTTPS server."),
        ("certificate", 'Get "https://cart:80/": tls: failed to verify certificate: x509: certificate has expired'),
        ("cut-off", 'Post "http://cart:80/": EOF'),
        ("cut-off", "request to http://cart:80/ failed, reason: socket hang up"),
        ("server-error", "ERROR call to http://cart:80/ failed: HTTP Error 504: Gateway Timeout"),
        ("no-answer", "HTTPConnectionPool(host='cart', port=80): Read timed out. (read timeout=3)"),
        ("cut-off", 'ERROR failed to get user info: Get "http://cart:80/u": EOF'),
        ("cut-off", 'failed to get user info: Get "http://cart:80/u": EOF'),
        ("certificate", 'ERROR [trace abc] Get "https://cart:80/": x509: certificate has expired'),
        ("no-answer", 'Get "http://cart:80/": request canceled (Client.Timeout exceeded while awaiting headers)'),
        ("no-answer", '{"level":50,"msg":"http://cart:80/: timeout of 5000ms exceeded"}'),
        (None, '{"level":30,"msg":"error: poll of http://cart:80/ timed out"}'),
        (None, "\x1b[36mINFO\x1b[0m[0012] poll of http://cart:80/ timed out"),
        (None, "2026-01-01T10:00:00Z INF poll of http://cart:80/ timed out"),
        (None, "INFO long poll of http://cart:80/ timed out"),
        (None, '{"level":"debug","msg":"http://cart:80/: connection reset by peer"}'),
        (None, 'I0101 12:30:45.1 watch.go:42] Get "http://cart:80/": context deadline exceeded'),
    ],
)
def test_how_a_request_failed(error, line):
    [failed] = log_parser.parse(line, now=0).failures
    assert (failed.symptom, failed.mention.host, failed.request_error) == ("other", "cart", error)
