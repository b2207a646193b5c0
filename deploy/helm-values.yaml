# For Dagster's own chart, at the version of Dagster in uv.lock. docs/how-to/deploy.md says how to use it.

# Dagster's own tables. The data goes where INGEST_DATABASE_URL in your .env says.
postgresql:
  enabled: false
  postgresqlScheme: postgresql+psycopg2 # The only driver that Dagster's storage works on.
  postgresqlHost: postgres.example
  postgresqlUsername: dagster
  postgresqlDatabase: dagster
generatePostgresqlPasswordSecret: false
global:
  postgresqlSecretName: dagster-postgresql-secret

dagster-user-deployments:
  enabled: true
  deployments:
    - name: supplier-ingestion
      image: {repository: registry.example/supplier-ingestion, tag: "0.2.1", pullPolicy: IfNotPresent}
      dagsterApiGrpcArgs: [--module-name, ingestion_assets.code_location]
      port: 3030
      includeConfigInLaunchedRuns: {enabled: true}
      volumes: &volumes
        # .env arrives whole, beside ingest.yaml, and so is read just as it is on your machine.
        - name: config
          projected:
            sources: [{configMap: {name: ingest-config}}, {secret: {name: ingest-dotenv}}]
        - {name: state, emptyDir: {}}
      volumeMounts: &mounts [{name: config, mountPath: /config}, {name: state, mountPath: /state}]
      securityContext: &security {runAsNonRoot: true, allowPrivilegeEscalation: false}

dagsterDaemon:
  runRetries: {enabled: false} # The sensors retry, with backoff.
  runMonitoring: {enabled: true, maxResumeRunAttempts: 0}
  runCoordinator:
    enabled: true
    type: QueuedRunCoordinator
    config:
      queuedRunCoordinator:
        maxConcurrentRuns: 10
        tagConcurrencyLimits:
          - {key: ingest/scope, value: {applyLimitPerUniqueValue: true}, limit: 1}
          - {key: ingest/kind, value: catalog, limit: 6}

retention:
  enabled: true
  schedule: {purgeAfterDays: 30}
  sensor:
    purgeAfterDays: {skipped: 1, failure: 30, success: 30}

telemetry: {enabled: false}
ingress: {enabled: false} # The chart's own UI has no login. `web.users` covers only ingest-health.

extraManifests:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: ingest-health}
    spec:
      replicas: 1
      selector: {matchLabels: {app: ingest-health}}
      template:
        metadata: {labels: {app: ingest-health}}
        spec:
          terminationGracePeriodSeconds: 15
          volumes: *volumes
          containers:
            - name: health
              image: registry.example/supplier-ingestion:0.2.1
              command: [ingest, health, --host, 0.0.0.0, --port, "3001"]
              volumeMounts: *mounts
              securityContext: *security
              ports: [{name: metrics, containerPort: 3001}]
              livenessProbe: {httpGet: {path: /healthz, port: 3001}, initialDelaySeconds: 20}
