apiVersion: 1
providers:
  - name: textcls
    folder: textcls
    type: file
    options:
      path: /etc/grafana/dashboards
