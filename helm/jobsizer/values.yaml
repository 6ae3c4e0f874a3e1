image:
  # Required. No image is published: build the Dockerfile, and push it to your own registry.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Sizers beyond the number of partitions (config.topics.partitions) have nothing to do.
replicas: 2

# The sections and keys of jobsizer's configuration file. A change restarts the pods.
# It becomes a ConfigMap, so secrets are refused here.
config:
  kafka:
    # Required. HOST:PORT, separated by commas.
    brokers: ""
  log:
    format: json

tls:
  enabled: false
  # Empty trusts the image's public authorities.
  existingSecret: ""
  caKey: ca.crt
  # Set both to present a client certificate from the same Secret.
  certificateKey: ""
  privateKeyKey: ""

sasl:
  # PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512. Empty turns SASL off.
  mechanism: ""
  existingSecret: ""
  # Set this if the Secret holds only the password.
  username: ""
  usernameKey: username
  passwordKey: password

# Container variables, such as JOBSIZER_KAFKA_PROPERTIES_SSL_KEY_PASSWORD from a Secret.
extraEnv: []

port: 9464
# Set it where a pod's primary address is IPv6.
ipv6: false

# How long a rollout waits for a pod to replay its partitions before it is reported as failed.
replayDeadlineSeconds: 3600

# A million tasks (config.window.max_tasks) need about 2 GB, and the last pod left holds them all.
resources:
  requests:
    cpu: 500m
    memory: 1Gi
  limits:
    memory: 3Gi

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# These two need the Prometheus Operator. The labels are those that your Prometheus selects.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# Set an id to null where the cluster assigns it, as OpenShift does.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile:
    type: RuntimeDefault

podAnnotations: {}
nodeSelector: {}
tolerations: []
# Empty prefers a different node for each replica.
affinity: {}
