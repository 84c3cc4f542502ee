"""Each kind of token against its issuer."""
import json
import time
from contextlib import suppress
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import jwt
import pytest

from support import build, npm
from support.fleet import fleet_fixture  # noqa: F401
from support.issuers import SECRET, Google, Reply
from support.waiting import until


def read(file):
    with suppress(FileNotFoundError):
        return file.read_text()


def make_key(fleet, algorithm, option):
    """Returns its public half."""
    fleet.procs.output("openssl", "genpkey", "-algorithm", algorithm, "-pkeyopt", option,
                       "-out", "private.pem")
    return fleet.procs.output("openssl", "pkey", "-in", "private.pem", "-pubout")


def test_a_real_oauth2_server_with_rotation(fleet):
    server = fleet.procs.start("node", build.SOURCE / "tests/support/oidc_server.js", env={
        "CLIENT_SECRET": SECRET, **npm.environment("oidc-provider@8.8.1")})
    url, seed = server.line(120).split()

    def active(token):
        fleet.secrets.append(token)
        form = urlencode({"token": token, "client_id": "post", "client_secret": SECRET})
        with build_opener(ProxyHandler({})).open(url + "/token/introspection", form.encode()) as r:
            return json.load(r)["active"]

    settings = {"kind": "oauth2", "url": url + "/token", "client_secret_file": "secret"}
    for auth in "basic", "post":
        fleet.configure(auth, client_id=auth, auth=auth, **settings)
        assert active(fleet.ok("get", auth))
        assert server.line() == "granted "
    fleet.configure(client_id="basic", grant="refresh_token", **settings)
    fleet.ok("seed", "api", input=seed)
    racers = [fleet.start("refresh", "api") for _ in range(8)]
    assert [racer.finish() for racer in racers] == [0] * 8
    successors = [server.line().removeprefix("granted ") for _ in racers]
    assert len(set(successors)) == 8
    assert [active(token) for token in [seed] + successors] == [False] * 8 + [True]
    assert active(fleet.get())


def test_apns_tokens_verify(fleet):
    public_key = make_key(fleet, "EC", "ec_paramgen_curve:P-256")
    fleet.configure(kind="apns", team_id="TEAM123456", key_id="KEY1234567",
                    private_key_file="private.pem")
    token = fleet.get()
    fleet.secrets.append(token)
    claims = jwt.decode(token, public_key, ["ES256"])
    assert claims == {"iss": "TEAM123456", "iat": pytest.approx(time.time(), abs=60)}
    assert jwt.get_unverified_header(token) == {"alg": "ES256", "kid": "KEY1234567"}
    assert fleet.get() == token
    assert 50 * 60000 < fleet.status()["left_ms"] < 55 * 60000
    make_key(fleet, "EC", "ec_paramgen_curve:P-384")
    assert "must be a P-256 key" in fleet.fails(78, "get", "api")


def test_google_assertions_verify(fleet):
    issuer = fleet.issuer(Google)
    issuer.public_key = make_key(fleet, "RSA", "rsa_keygen_bits:2048")
    (fleet.folder / "account.json").write_text(json.dumps({
        "type": "service_account", "client_email": "svc@project.example", "private_key_id": "k1",
        "private_key": (fleet.folder / "private.pem").read_text(), "token_uri": issuer.url}))
    fleet.configure(kind="google", service_account_file="account.json",
                    url=issuer.url, scope='a "b"')
    assert issuer.valid(fleet.get())
    issued = issuer.claims["iat"]
    assert issuer.claims == {"iss": "svc@project.example", "scope": 'a "b"', "aud": issuer.url,
                             "iat": issued, "exp": issued + 3600}
    assert issued <= time.time() - 10 and issuer.header["kid"] == "k1"


def test_wechat_quota_leaves_the_token_in_service_and_stops_all_calls(fleet):
    issuer = fleet.wechat()
    issuer.quota = 2
    first = fleet.get()
    fleet.ok("refresh", "api")
    second = fleet.get()
    assert first != second and issuer.valid(first) and issuer.valid(second)
    assert "45009: the day's quota" in fleet.fails(1, "refresh", "api")
    assert "backing off" in fleet.fails(1, "refresh", "api")
    assert "backing off" in fleet.fails(1, "reject", "api", input=second)
    assert (fleet.get(), issuer.calls) == (second, 3)


def test_wechat_nodes_move_on_when_a_token_is_retired(fleet):
    issuer = fleet.wechat(lifetime=600, file="token")
    issuer.overlap = 0
    fleet.start("serve")
    file = fleet.folder / "token"
    first = until(lambda: read(file))
    fleet.ok("refresh", "api")
    assert not issuer.valid(first) and issuer.valid(fleet.get())
    until(lambda: issuer.valid(file.read_text()))
    assert issuer.calls == 2


@pytest.mark.parametrize("code,status,others_wait", [
    (40164, 1, False), (89506, 1, False), (40013, 78, True), (40243, 78, True), (45011, 1, True)])
def test_wechat_errors_inside_http_200(fleet, code, status, others_wait):
    issuer = fleet.wechat()
    issuer.script = [issuer.error(code)]
    assert "WeChat error %d" % code in fleet.fails(status, "get", "api")
    assert fleet.run("get", "api").returncode == (status if others_wait else 0)
    assert issuer.calls == (1 if others_wait else 2)


def test_wechat_stable_token_is_forced_only_by_hand(fleet):
    issuer = fleet.wechat(stable=True)
    token = fleet.get()
    for _ in range(3):
        fleet.ok("reject", "api", input=token)
    assert (fleet.get(), issuer.calls, issuer.forced_quota) == (token, 2, 20)
    fleet.ok("refresh", "api")
    assert fleet.get() == issuer.stable != token and issuer.forced_quota == 19


@pytest.mark.parametrize("stable", [False, True], ids=["classic", "stable"])
def test_wechat_is_renewed_with_one_call_inside_the_overlap(fleet, stable):
    issuer = fleet.wechat(lifetime=5, stable=stable, file="token")
    issuer.overlap = 3
    fleet.start("serve")
    file = fleet.folder / "token"
    until(lambda: len(issuer.expiry) >= 2)
    assert issuer.calls == len(issuer.expiry)
    until(lambda: read(file) in list(issuer.expiry)[1:])


def test_a_ticket_replaces_the_token_that_wechat_refuses(fleet):
    issuer = fleet.wechat()
    fleet.configure("js", kind="wechat-ticket", token="api", url=issuer.url)
    issuer.retire(fleet.get(), 0)
    assert issuer.valid(fleet.ok("get", "js"))
    assert [r.path.split("/")[-1] for r in issuer.requests] == ["token", "getticket"] * 2
    assert issuer.requests[-1].fields == {"access_token": fleet.get(), "type": "jsapi"}


def test_tls_is_verified(fleet):
    fleet.procs.output("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                       "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-addext",
                       "subjectAltName=IP:127.0.0.1", "-keyout", "tls.key", "-out", "ca.pem")
    issuer = fleet.oauth2(certificate=(fleet.folder / "ca.pem", fleet.folder / "tls.key"))
    assert "ca_file" in fleet.fails(1, "get", "api")
    other_name = issuer.url.replace("127.0.0.1", "localhost")
    assert "localhost" in fleet.fails(1, "get", "api",
                                      fleet.variant("name", ca_file="ca.pem", url=other_name))
    assert issuer.calls == 0
    assert issuer.valid(fleet.get(fleet.variant("ca", ca_file="ca.pem")))


def test_loopback_is_not_reached_through_a_proxy(fleet):
    proxy, issuer = fleet.oauth2(), fleet.oauth2()
    assert issuer.valid(fleet.ok("get", "api", env={"http_proxy": proxy.url}))
    assert proxy.calls == 0


@pytest.mark.parametrize("reply,status,cause", [
    (Reply(200, {"access_token": "x" * 70000}), 1, "larger than 65536 bytes"),
    (Reply(200, "[" * 60000), 1, "not JSON"),
    (Reply(200, {"access_token": "a\r\nX-Header: 1"}), 1, "printable"),
    (Reply(200, {"error": "invalid_scope"}), 78, "invalid_scope"),
    (Reply(400, {"error": SECRET}), 78, "HTTP 400"),
    (Reply(307, "", {"Location": "/elsewhere"}), 78, "redirects are not followed"),
], ids=["large", "deep", "header", "error-in-200", "echo", "redirect"])
def test_bad_replies_are_refused(fleet, reply, status, cause):
    issuer = fleet.oauth2()
    issuer.script = [reply]
    assert cause in fleet.fails(status, "get", "api")
    assert issuer.calls == 1 and fleet.status()["left_ms"] == 0


def test_a_silent_issuer_is_given_up(fleet):
    fleet.oauth2(request_timeout="300ms").gate.clear()
    assert "time" in fleet.fails(1, "get", "api").lower()
