# Written by `plantwatch grafana`, which replaces this file when it is run again.
apiVersion: 1
providers:
- name: plantwatch
  orgId: 1
  folder: plantwatch
  type: file
  options:
    path: /etc/grafana/provisioning/dashboards/plantwatch
