# Written by `plantwatch grafana`, which replaces this file when it is run again.
apiVersion: 1
datasources:
- name: plantwatch
  uid: plantwatch
  orgId: 1
  type: influxdb
  access: proxy
  url: http://127.0.0.1:8086
  jsonData:
    dbName: plant
    httpMode: POST
    version: InfluxQL
