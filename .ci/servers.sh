#!/usr/bin/env bash
# PostgreSQL and a Kubernetes control plane for the tests, on loopback and in a temporary directory.
#
#   servers.sh run COMMAND...   installs what is missing, starts them, runs COMMAND, and stops them
#   servers.sh start NAME       for COMMAND to call: postgres, apiserver or node-controller
#   servers.sh stop NAME        the same; it is a crash, not an orderly shutdown
#
# PostgreSQL and PgBouncer come from Debian. etcd and Kubernetes come from conda-forge, by micromamba.
set -euo pipefail

tools=$(realpath -m "${CARGO_TARGET_DIR:-$(dirname "$0")/../target}/servers")

install() {
  if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || ! command -v openssl >/dev/null ||
    [[ ! -x /usr/sbin/pgbouncer ]]; then
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -y -qq postgresql pgbouncer openssl
  fi
  if [[ ! -x $tools/bin/kube-apiserver ]]; then
    command -v micromamba >/dev/null || { echo "$0: install micromamba first" >&2 && exit 1; }
    micromamba create -y -q -p "$tools" -c conda-forge etcd kubernetes-{server,client}=1.34
  fi
}

# PostgreSQL refuses to run as root.
as_postgres() {
  local programs=(/usr/lib/postgresql/*/bin) user=()
  ((EUID != 0)) || user=(runuser -u postgres --)
  (cd / && "${user[@]}" "${programs[-1]}/$1" "${@:2}")
}

port() { cat "$GC_TEST_SERVERS/$1.port"; }

prepare() {
  cd "$GC_TEST_SERVERS"
  ln -s "$tools/bin" bin
  python3 -c '
import socket, sys
held = {name: socket.create_server(("127.0.0.1", 0)) for name in sys.argv[1:]}
for name, server in held.items():
    with open(f"{name}.port", "w") as file:
        file.write(str(server.getsockname()[1]))' postgres pgbouncer etcd etcd-peer apiserver
  local key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
  openssl req -x509 "${key[@]}" -subj /CN=gc-tests -keyout ca.key -out ca.pem 2>/dev/null
  openssl req -x509 "${key[@]}" -subj /CN=server -keyout server.key -out server.pem \
    -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 \
    -addext basicConstraints=CA:FALSE 2>/dev/null
  printf %s "$(openssl rand -hex 16)" >password
  echo "$(cat password),admin,admin,system:masters" >tokens.csv

  mkdir postgres
  cp server.key server.pem password postgres
  ((EUID != 0)) || { chmod 711 . && chown -R postgres postgres; }
  as_postgres initdb -D "$PWD/postgres/data" -U gc -E UTF8 --locale C --no-sync \
    --auth scram-sha-256 --pwfile "$PWD/postgres/password" >/dev/null
  cat >>postgres/data/postgresql.conf <<EOF
listen_addresses = '127.0.0.1'
port = $(port postgres)
unix_socket_directories = ''
ssl = on
ssl_cert_file = '../server.pem'
ssl_key_file = '../server.key'
EOF
  local pooled
  pooled="host=127.0.0.1 port=$(port postgres) dbname=pooled user=gc password=$(cat password)"
  cat >pgbouncer.ini <<EOF
[databases]
by_session = $pooled pool_mode=session
by_transaction = $pooled pool_mode=transaction
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $(port pgbouncer)
unix_socket_dir =
auth_type = any
EOF
  cat >admin.kubeconfig <<EOF
apiVersion: v1
kind: Config
clusters: [{name: tests, cluster: {server: "https://127.0.0.1:$(port apiserver)", certificate-authority: "$PWD/ca.pem"}}]
users: [{name: tests, user: {token: "$(cat password)"}}]
contexts: [{name: tests, context: {cluster: tests, user: tests}}]
current-context: tests
EOF
}

detach() {
  "bin/$2" "${@:3}" </dev/null >>"$1.log" 2>&1 &
  echo $! >"$1.pid"
  disown
}

start() {
  cd "$GC_TEST_SERVERS"
  local etcd peer follower=(--kubeconfig admin.kubeconfig --leader-elect=false --secure-port 0)
  etcd=http://127.0.0.1:$(port etcd) peer=http://127.0.0.1:$(port etcd-peer)
  case $1 in
    postgres) as_postgres pg_ctl start -s -w -D "$PWD/postgres/data" -l "$PWD/postgres/log" >/dev/null ;;
    pgbouncer)
      local user=()
      ((EUID != 0)) || user=(--user postgres)
      /usr/sbin/pgbouncer "${user[@]}" pgbouncer.ini </dev/null >>pgbouncer.log 2>&1 &
      echo $! >pgbouncer.pid
      disown
      ;;
    etcd)
      detach etcd etcd --data-dir etcd --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
        --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"
      ;;
    apiserver)
      # The stand-in kubelet speaks WebSocket, which the server would otherwise turn into SPDY.
      detach apiserver kube-apiserver --etcd-servers "$etcd" --secure-port "$(port apiserver)" \
        --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
        --tls-cert-file server.pem --tls-private-key-file server.key --token-auth-file tokens.csv \
        --service-account-key-file server.pem --service-account-signing-key-file server.key \
        --service-account-issuer gc-tests --service-cluster-ip-range 10.0.0.0/24 \
        --authorization-mode RBAC --enable-admission-plugins PodNodeSelector \
        --disable-admission-plugins TaintNodesByCondition \
        --feature-gates TranslateStreamCloseWebsocketRequests=false
      local deadline=$((SECONDS + 120))
      until bin/kubectl --kubeconfig admin.kubeconfig get --raw /readyz &>/dev/null; do
        ((SECONDS < deadline)) || { tail apiserver.log >&2 && exit 1; }
        sleep 0.5
      done
      ;;
    scheduler) detach scheduler kube-scheduler "${follower[@]}" ;;
    node-controller)
      detach node-controller kube-controller-manager "${follower[@]}" \
        --controllers node-lifecycle-controller --node-monitor-period 1s --node-monitor-grace-period 2s
      ;;
    *) echo "$0: there is no server $1" >&2 && exit 2 ;;
  esac
}

stop() {
  cd "$GC_TEST_SERVERS"
  if [[ $1 == postgres && -e postgres/data/postmaster.pid ]]; then
    as_postgres pg_ctl stop -s -w -m immediate -D "$PWD/postgres/data"
  elif [[ -e $1.pid ]]; then
    kill -KILL "$(cat "$1.pid")" || true
    # A zombie that is marked with `l` has threads left, and those hold its port.
    while [[ $(ps -o stat= -p "$(cat "$1.pid")") =~ ^[^Z]|l ]]; do sleep 0.05; done
    rm "$1.pid"
  fi
}

finish() {
  for name in node-controller scheduler apiserver etcd pgbouncer postgres; do (stop "$name") || true; done
  rm -rf "$GC_TEST_SERVERS"
}

case ${1:-} in
  start) start "$2" ;;
  stop) stop "$2" ;;
  run)
    install
    GC_TEST_SERVERS=$(mktemp -d)
    export GC_TEST_SERVERS
    trap finish EXIT
    (prepare)
    for name in postgres pgbouncer etcd apiserver scheduler; do (start "$name"); done
    "${@:2}"
    ;;
  *) sed -n '2,8s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
