# Scrapes `ingest up` or `ingest health` on this machine. Copy the job and the rules into your own Prometheus.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: supplier-ingestion
    # With `web.users`, give it a viewer of its own.
    # basic_auth: {username: prometheus, password_file: /etc/prometheus/ingest-password}
    static_configs:
      - targets: ["127.0.0.1:3001"]
