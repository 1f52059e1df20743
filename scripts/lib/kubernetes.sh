# shellcheck shell=bash
# A throwaway Kubernetes API server for scripts. Source this file after check.sh, which ends the server on exit.
#
# No controller and no kubelet runs: a Deployment makes no pods, and a namespace gets no default service account.

# Starts etcd and kube-apiserver on 127.0.0.1, with RBAC, and points KUBECONFIG at them as an admin.
start_api_server() {
  need curl etcd kube-apiserver kubectl openssl python3
  local clients peers port token
  plane=${scratch:?source check.sh first}/kubernetes
  mkdir "$plane"
  read -r clients peers port < <(free_ports 3)
  etcd --data-dir "$plane/etcd" --unsafe-no-fsync \
    --listen-client-urls "http://127.0.0.1:$clients" --advertise-client-urls "http://127.0.0.1:$clients" \
    --listen-peer-urls "http://127.0.0.1:$peers" >"$plane/etcd.log" 2>&1 &

  api_server=https://127.0.0.1:$port
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$plane/tokens.csv"
  openssl ecparam -name prime256v1 -genkey -noout -out "$plane/signing.key"
  kube-apiserver --etcd-servers "http://127.0.0.1:$clients" \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" --cert-dir "$plane/certs" \
    --token-auth-file "$plane/tokens.csv" --anonymous-auth=false --authorization-mode RBAC \
    --enable-admission-plugins OwnerReferencesPermissionEnforcement \
    --service-account-issuer "$api_server" \
    --service-account-key-file "$plane/signing.key" --service-account-signing-key-file "$plane/signing.key" \
    --service-cluster-ip-range 10.0.0.0/24 --endpoint-reconciler-type none >"$plane/apiserver.log" 2>&1 &

  # Never the user's own cluster, which Helm's variables would name ahead of KUBECONFIG.
  unset "${!HELM_KUBE@}" HELM_NAMESPACE HELM_DRIVER
  export KUBECONFIG=$plane/admin.kubeconfig KUBECACHEDIR=$plane/cache
  write_kubeconfig "$KUBECONFIG" "$token" default
  eventually "the API server has its certificate" test -s "$plane/certs/apiserver.crt"
  eventually "the API server is ready" curl --silent --fail --cacert "$plane/certs/apiserver.crt" \
    --header "authorization: Bearer $token" "$api_server/readyz"
  eventually "it has made its namespaces" kubectl get namespace default kube-system
}

# write_kubeconfig FILE TOKEN NAMESPACE
write_kubeconfig() {
  install -m 600 /dev/stdin "$1" <<EOF
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: "$3"}}]
clusters: [{name: test, cluster: {server: "$api_server", certificate-authority: "$plane/certs/apiserver.crt"}}]
users: [{name: test, user: {token: "$2"}}]
EOF
}

# free_ports COUNT: prints that many, on one line.
free_ports() {
  python3 -c '
import socket, sys
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(int(sys.argv[1]))]
print(*(s.getsockname()[1] for s in sockets))' "$1"
}
