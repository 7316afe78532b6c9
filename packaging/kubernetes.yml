# Set the image, --url and --user. Then:
#   kubectl create secret generic chtriage --from-file=password=FILE
#   kubectl apply -f packaging/kubernetes.yml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: chtriage
spec:
  serviceName: chtriage
  replicas: 1
  selector:
    matchLabels: { app: chtriage }
  template:
    metadata:
      labels: { app: chtriage }
    spec:
      automountServiceAccountToken: false
      # A Service named clickhouse would otherwise put CLICKHOUSE_* variables in the environment.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: chtriage
          image: chtriage:0.1.0
          args:
            - serve
            - --url=http://clickhouse:8123
            - --user=chtriage
            - --password-file=/etc/chtriage/secret/password
            - --listen=0.0.0.0:9474
            - --record-dir=/var/lib/chtriage/recording
          ports:
            - { name: metrics, containerPort: 9474 }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            initialDelaySeconds: 30
            timeoutSeconds: 5
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secret, mountPath: /etc/chtriage/secret, readOnly: true }
            - { name: state, mountPath: /var/lib/chtriage }
      volumes:
        - name: secret
          secret: { secretName: chtriage }
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: chtriage
  # A ServiceMonitor selects by label.
  labels: { app: chtriage }
spec:
  clusterIP: None
  selector: { app: chtriage }
  ports:
    - { name: metrics, port: 9474 }
