# Written by ./run manifests, from the chart.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels:
        aftercommit/sidecar: "aftercommit"
    spec:
      initContainers:
        - name: aftercommit
          image: "aftercommit:0.1.0"
          args: [run]
          env:
            - name: AFTERCOMMIT_SOCKET
              value: /var/run/aftercommit/rpc.sock
            - name: AFTERCOMMIT_SOCKET_ACCESS
              value: all
            - name: AFTERCOMMIT_CONFIG
              value: /etc/aftercommit/config/aftercommit.yaml
            - name: AFTERCOMMIT_DATABASE_URL_FILE
              value: /etc/aftercommit/secrets/database-url
            - name: AFTERCOMMIT_ADMIN_LISTEN
              value: 0.0.0.0:9464
          ports:
            - name: aftercommit
              containerPort: 9464
          startupProbe:
            httpGet: {path: /readyz, port: 9464}
            periodSeconds: 1
            failureThreshold: 600
          livenessProbe:
            httpGet: {path: /healthz, port: 9464}
            timeoutSeconds: 5
          resources:
            limits:
              memory: 192Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - name: aftercommit-socket
              mountPath: /var/run/aftercommit
            - name: aftercommit-config
              mountPath: /etc/aftercommit/config
              readOnly: true
            - name: aftercommit-secrets
              mountPath: /etc/aftercommit/secrets
              readOnly: true
          restartPolicy: Always
      volumes:
        - name: aftercommit-socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: aftercommit-config
          configMap: {name: "aftercommit"}
        - name: aftercommit-secrets
          secret: {secretName: "aftercommit"}

