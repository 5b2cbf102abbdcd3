global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - alerts.yml

# Compose's DNS gives an address for each replica of a service, so scaling needs no change here.
scrape_configs:
  - job_name: worker
    dns_sd_configs:
      - { names: [worker], type: A, port: 9464, refresh_interval: 10s }
  - job_name: monitor
    dns_sd_configs:
      - { names: [monitor], type: A, port: 9465, refresh_interval: 10s }
  - job_name: learner
    dns_sd_configs:
      - { names: [learner], type: A, port: 9466, refresh_interval: 10s }
