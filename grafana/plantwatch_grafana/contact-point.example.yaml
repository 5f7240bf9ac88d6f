# An example, which Grafana does not load from here. To use it:
#   1. copy it into the alerting folder, as contact-point.yaml, and put in your addresses;
#   2. set up [smtp] in grafana.ini;
#   3. run `plantwatch grafana` again with `--contact-point operators`.
# Grafana replaces $NAME from its environment in this file, so a template's own $ is written $$.
apiVersion: 1
contactPoints:
  - orgId: 1
    name: operators
    receivers:
      - uid: plantwatch-operators
        type: email
        settings:
          addresses: control-room@example.com
          singleEmail: true
          subject: "[{{ .Status }}] {{ .CommonLabels.alertname }}"
          message: |
            {{ range $$alert := .Alerts -}}
            {{ $$alert.Status }}: {{ $$alert.Annotations.summary }}
            {{ $$alert.Annotations.link }}
            {{ end }}
