# One server with its data on a volume. It needs the image that the Dockerfile builds, and two secrets:
#   kubectl create secret generic skein --from-literal=admin-password=... --from-literal=key="$(openssl rand -base64 32)"
#   kubectl create secret tls skein-tls --cert=... --key=...
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: skein
spec:
  # A second server on the same data directory is refused.
  replicas: 1
  serviceName: skein
  selector:
    matchLabels: {app: skein}
  template:
    metadata:
      labels: {app: skein}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      # --drain-timeout, and a little more.
      terminationGracePeriodSeconds: 35
      # Kubernetes would add variables such as SKEIN_PORT for the service.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: skein
          image: skein:0.1.0
          args:
            - serve
            - --listen=0.0.0.0:50051
            - --metrics-listen=0.0.0.0:9090
            - --data-dir=/var/lib/skein/data
            - --spill-dir=/var/spill
            - --spill-limit=18GiB
            - --tls-cert=/etc/skein/tls.crt
            - --tls-key=/etc/skein/tls.key
            - --log-format=json
          env:
            - name: SKEIN_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: skein, key: admin-password}
            - name: SKEIN_KEY
              valueFrom:
                secretKeyRef: {name: skein, key: key}
          ports:
            - {name: flight, containerPort: 50051}
            - {name: metrics, containerPort: 9090}
          # The memory limit of the server is 60% of this one.
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /var/lib/skein}
            - {name: spill, mountPath: /var/spill}
            - {name: tls, mountPath: /etc/skein, readOnly: true}
      volumes:
        - name: spill
          emptyDir: {sizeLimit: 20Gi}
        - name: tls
          secret: {secretName: skein-tls}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: skein
spec:
  selector: {app: skein}
  ports:
    - {name: flight, port: 50051, targetPort: flight}
