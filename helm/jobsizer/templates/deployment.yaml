apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "jobsizer.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "jobsizer.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  progressDeadlineSeconds: {{ int .Values.replayDeadlineSeconds }}
  # A new pod can be ready for a moment before the group hands it partitions to replay.
  minReadySeconds: 15
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "jobsizer.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "jobsizer.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "jobsizer.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      # A Service named jobsizer would add JOBSIZER_PORT and the like, which jobsizer refuses as unknown keys.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # Shutdown takes up to 8 s.
      terminationGracePeriodSeconds: 20
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: jobsizer
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --listen={{ ternary "[::]" "0.0.0.0" .Values.ipv6 }}:{{ .Values.port }}
          env:
            # A variable and not an argument, so that `kubectl exec ... -- jobsizer doctor` finds it too.
            - name: JOBSIZER_CONFIG
              value: {{ include "jobsizer.configFolder" . }}/jobsizer.toml
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: JOBSIZER_SERVICE_ADVERTISE
              value: "{{ ternary "[$(POD_IP)]" "$(POD_IP)" .Values.ipv6 }}:{{ .Values.port }}"
            {{- if .Values.sasl.mechanism }}
            {{- if not .Values.sasl.username }}
            - name: JOBSIZER_KAFKA_PROPERTIES_SASL_USERNAME
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.sasl.existingSecret | quote }}
                  key: {{ .Values.sasl.usernameKey | quote }}
            {{- end }}
            - name: JOBSIZER_KAFKA_PROPERTIES_SASL_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.sasl.existingSecret | quote }}
                  key: {{ .Values.sasl.passwordKey | quote }}
            {{- end }}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - name: http
              containerPort: {{ .Values.port }}
          # /healthz answers throughout a replay, so no replay is too long for it. It fails for a loop that hangs.
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: {{ include "jobsizer.configFolder" . }}
              readOnly: true
            {{- if .Values.tls.existingSecret }}
            - name: tls
              mountPath: {{ include "jobsizer.tlsFolder" . }}
              readOnly: true
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "jobsizer.name" . }}
        {{- with .Values.tls.existingSecret }}
        - name: tls
          secret:
            secretName: {{ . | quote }}
        {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "jobsizer.selector" . | nindent 20 }}
        {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
