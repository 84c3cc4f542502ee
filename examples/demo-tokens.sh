#!/bin/sh
# Three nodes share one access token. Run it as: zkr sandbox -- examples/demo-tokens.sh
set -eu
: "${ZKR_HOSTS:?run this under zkr sandbox}"
folder=$(mktemp -d)
cd "$folder"

finish() {
    for file in ./*.pid; do
        kill "$(cat "$file")" 2>/dev/null || true
    done
    wait
    rm -rf "$folder"
}
trap finish EXIT
trap 'exit 130' INT TERM

await() {
    tries=600
    until "$@"; do
        tries=$((tries - 1))
        [ "$tries" -gt 0 ] || { echo "demo-tokens: waited in vain for: $*" >&2; exit 1; }
        sleep 0.05
    done
}

# Whether these nodes all have one token, and it is not the last one shown.
agree() {
    seen=$(cat "$1.token" 2>/dev/null) && [ "$seen" != "$shown" ] || return 1
    for node; do
        [ "$(cat "$node.token" 2>/dev/null)" = "$seen" ] || return 1
    done
}

show() {
    await agree "$@"
    shown=$seen
    echo "    nodes $*: $shown (calls to the issuer: $(wc -l <calls))"
}

# A stand-in for the provider, on loopback, whose tokens last for three seconds.
python3 - <<'ISSUER' &
import http.server, json, os, secrets

class Issuer(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        with open("calls", "a") as calls:
            calls.write("call\n")
        self.send_response(200)
        self.end_headers()
        reply = {"access_token": "token-" + secrets.token_hex(4), "expires_in": 3}
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *arguments):
        pass

server = http.server.HTTPServer(("127.0.0.1", 0), Issuer)
with open("port.new", "w") as port:
    port.write(str(server.server_port))
os.rename("port.new", "port")
server.serve_forever()
ISSUER
echo $! >issuer.pid
await test -f port

zkr-token keygen zkr.key
echo demo-secret >secret
shown=
echo "Three nodes run 'zkr-token serve'. One is elected and asks the issuer; all get the token."
for node in a b c; do
    cat >"$node.json" <<CONFIG
{"key_file": "zkr.key", "session_timeout": "4s",
 "tokens": {"api": {"kind": "oauth2", "url": "http://127.0.0.1:$(cat port)/token",
                    "client_id": "demo", "client_secret_file": "secret",
                    "path": "/demo/token-$$", "file": "$node.token"}}}
CONFIG
    zkr-token --config "$node.json" serve &
    echo $! >"$node.pid"
done
show a b c

echo "The token is about to expire, so the refresher renews it."
show a b c

echo "A service refuses it, and all three report that at once. It is replaced once."
reporters=
for node in a b c; do
    echo "$shown" | zkr-token --config "$node.json" reject api &
    reporters="$reporters $!"
done
for reporter in $reporters; do wait "$reporter"; done
show a b c

status=$(zkr-token --config a.json status)
others=
for node in a b c; do
    if [ "${status##*:}" = "$(cat "$node.pid")" ]; then
        echo "The refresher, node $node, is stopped. Another takes over."
        kill "$(cat "$node.pid")"
        rm "$node.pid"
    else
        others="$others $node"
    fi
done
# shellcheck disable=SC2086 # one word per node
show $others

echo "ZooKeeper itself holds it only sealed:"
echo "    $(zkr get "/demo/token-$$/cache/entries/=token" | grep -o '[0-9A-F]\{48\}' | head -1)..."
