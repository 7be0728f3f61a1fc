#!/usr/bin/env bash
# Write the Kubernetes manifests that are made from the Helm chart: manifests [FOLDER]
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

out=${1:-$ROOT/deploy/kubernetes}
helm=$(bash "$ROOT/scripts/install.sh" kubernetes)/helm
chart=$(mktemp -d)
trap 'rm -rf "$chart"' EXIT
cp -r "$ROOT/deploy/kubernetes/chart/." "$chart"
cat >"$chart/templates/patch.yaml" <<'END'
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels:
        {{- include "aftercommit.labels" . | nindent 8 }}
    spec:
      initContainers:
        {{- include "aftercommit.sidecar" . | nindent 8 }}
      volumes:
        {{- include "aftercommit.volumes" . | nindent 8 }}
END

# render FILE TEMPLATE VALUES
render() {
    mkdir -p "$(dirname "$out/$1")"
    {
        echo "# Written by ./run manifests, from the chart."
        "$helm" template "$chart" --show-only "templates/$2" --set "$3" | sed '1d; /^# Source:/d' | cat -s
    } >"$out/$1"
}

render component/sidecar.yaml patch.yaml name=aftercommit
render injection/policy.yaml injection.yaml injection.enabled=true
render example/check.yaml check.yaml name=orders-aftercommit,check.enabled=true,check.leaveOtherPortsOpen=true
